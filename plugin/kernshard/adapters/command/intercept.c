// Preloaded into a command's processes: where one starts a compiler, the gate's client starts instead.
//
// The build's files therefore name its own compilers, and nothing of Kernshard's. These functions
// may run between vfork and exec, so they use no memory but the stack.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef char* const* Words;
typedef int Exec(const char*, Words, Words);
typedef int Spawn(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                  Words, Words);

// A cache is taken whole, so that it never stores an object under a command that did not make it.
static const char* const programs[] = {
    "nvcc", "gcc",  "g++",  "cc",     "c++",     "clang",  "clang++", "hipcc",      "nvc",
    "nvc++", "icx", "icpx", "ccache", "sccache", "distcc", "icecc",   "buildcache",
};

static Exec *real_execve, *real_execvpe;
static Spawn *real_spawn, *real_spawnp;
// Kept from the start, since a program may clear its environment.
static char python[PATH_MAX], client[PATH_MAX], gate[PATH_MAX];

static void keep(char* into, const char* variable) {
  const char* value = getenv(variable);
  if (value != NULL && strlen(value) < PATH_MAX) strcpy(into, value);
}

// Another library's constructor may start a program before this one has run.
__attribute__((constructor)) static void prepare(void) {
  if (real_spawnp != NULL) return;
  keep(python, "_KERNSHARD_RUN_PYTHON");
  keep(client, "_KERNSHARD_RUN_CLIENT");
  keep(gate, "_KERNSHARD_RUN_GATE");
  *(void**)&real_execve = dlsym(RTLD_NEXT, "execve");
  *(void**)&real_execvpe = dlsym(RTLD_NEXT, "execvpe");
  *(void**)&real_spawn = dlsym(RTLD_NEXT, "posix_spawn");
  *(void**)&real_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
}

// As in g++, x86_64-linux-gnu-g++ and g++-12.
static int has_a_compilers_name(const char* file) {
  const char* start = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
  const char* end = start + strlen(start);
  const char* dash = strrchr(start, '-');
  if (dash != NULL && dash[1] != 0 && dash[1 + strspn(dash + 1, "0123456789.")] == 0) end = dash;
  const char* name = end;
  while (name > start && name[-1] != '-') --name;
  for (size_t i = 0; i < sizeof programs / sizeof *programs; ++i) {
    const size_t length = strlen(programs[i]);
    if (name + length == end && memcmp(name, programs[i], length) == 0) return 1;
  }
  return 0;
}

static int is_on_the_path(const char* name) {
  char file[PATH_MAX];
  for (const char* folder = getenv("PATH"); folder != NULL;) {
    const size_t length = strcspn(folder, ":");
    if (length + strlen(name) + 2 <= sizeof file) {
      char* end = mempcpy(file, folder, length);
      strcpy(length ? stpcpy(end, "/") : end, name);
      if (access(file, X_OK) == 0) return 1;
    }
    folder = folder[length] ? folder + length + 1 : NULL;
  }
  return 0;
}

// The gate's client marks what it starts itself.
static int has_passed_the_gate(Words environment) {
  for (; environment != NULL && *environment != NULL; ++environment) {
    if (strcmp(*environment, "_KERNSHARD_PASSED=1") == 0) return 1;
  }
  return 0;
}

// One that is missing must fail as it would have. The client goes when the run ends.
static int is_ours(const char* file, Words arguments, Words environment, int searches) {
  prepare();
  if (arguments == NULL || arguments[0] == NULL || !has_a_compilers_name(file)) return 0;
  const int exists = searches && !strchr(file, '/') ? is_on_the_path(file) : !access(file, X_OK);
  return exists && !has_passed_the_gate(environment) && access(client, R_OK) == 0;
}

static size_t count(Words words) {
  size_t number = 0;
  while (words[number] != NULL) ++number;
  return number;
}

enum { words_in_front = 6 };

static Words for_the_client(char** words, const char* file, Words arguments) {
  const char* const front[words_in_front + 1] = {python, "-I", "-S", client, "any", gate, file};
  memcpy(words, front, sizeof front);
  memcpy(words + words_in_front + 1, arguments + 1, count(arguments) * sizeof *words);
  return words;
}

static int execute(const char* file, Words arguments, Words environment, int searches) {
  if (!is_ours(file, arguments, environment, searches)) {
    return (searches ? real_execvpe : real_execve)(file, arguments, environment);
  }
  char* words[words_in_front + count(arguments) + 1];
  return real_execve(python, for_the_client(words, file, arguments), environment);
}

static int spawn(pid_t* process, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, Words arguments, Words environment,
                 int searches) {
  if (!is_ours(file, arguments, environment, searches)) {
    Spawn* const real = searches ? real_spawnp : real_spawn;
    return real(process, file, actions, attributes, arguments, environment);
  }
  char* words[words_in_front + count(arguments) + 1];
  for_the_client(words, file, arguments);
  return real_spawn(process, python, actions, attributes, words, environment);
}

int execve(const char* file, Words arguments, Words environment) {
  return execute(file, arguments, environment, 0);
}

int execvpe(const char* file, Words arguments, Words environment) {
  return execute(file, arguments, environment, 1);
}

int execv(const char* file, Words arguments) { return execute(file, arguments, environ, 0); }

int execvp(const char* file, Words arguments) { return execute(file, arguments, environ, 1); }

int posix_spawn(pid_t* process, const char* file, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  return spawn(process, file, actions, attributes, arguments, environment, 0);
}

int posix_spawnp(pid_t* process, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  return spawn(process, file, actions, attributes, arguments, environment, 1);
}
