from kernshard.cli import main

main()
