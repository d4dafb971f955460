#define IN_HEADER 100
