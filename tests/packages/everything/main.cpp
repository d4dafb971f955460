#include <fetched.h>
#include <generated.h>
#include <value.h>

#if __has_include(<optional.h>)
#define OPTIONAL 1
#else
#define OPTIONAL 0
#endif
#ifndef FLAG
#define FLAG 0
#endif

extern "C" int linked();
extern "C" int printf(const char*, ...);

int main() {
  const int in_source = 100;
  const int values[] = {in_source, IN_HEADER, OPTIONAL, FLAG, CACHED, FETCHED, GENERATED, VARIABLE};
  for (const int value : values) {
    printf("%d ", value);
  }
  printf("%d %s:%d\n", linked(), __FILE__, __LINE__);
}
