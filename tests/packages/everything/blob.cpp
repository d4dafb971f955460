asm(".section .rodata\n.incbin \"" BLOB "\"\n.text");
