/* Loads each plug-in in turn, most likely at one address, and calls it. */
#include <dlfcn.h>
#include <stddef.h>

struct tally {
    int loads;
    const char *last;
} tally;

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        tally = (struct tally){i, argv[i]};
        ((size_t(*)(const char *))dlsym(plugin, "measure"))("four");
        dlclose(plugin);
    }
    return 0;
}
