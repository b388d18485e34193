/* Races for a search to find: `racy lost`, `racy order` and `racy deadlock` may fail, and `racy locked` cannot. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static volatile int balance, is_ready, payload;

static __attribute__((noinline)) void deposit(void)
{
    const int before = balance;
    balance = before + 1; /* the deposit */
}

static void *lost(void *is_late)
{
    usleep(is_late ? 2000 : 0);
    deposit();
    return NULL;
}

static void *locked(void *is_late)
{
    usleep(is_late ? 2000 : 0);
    pthread_mutex_lock(&first);
    deposit();
    pthread_mutex_unlock(&first);
    return NULL;
}

static void *order(void *is_late)
{
    if (is_late) {
        usleep(2000);
        if (is_ready && !payload)
            abort();
    } else {
        is_ready = 1;
        payload = 1;
    }
    __sync_fetch_and_add(&balance, 1);
    return NULL;
}

static void *deadlock(void *is_late)
{
    usleep(is_late ? 2000 : 0);
    pthread_mutex_lock(is_late ? &second : &first);
    pthread_mutex_lock(is_late ? &first : &second);
    deposit();
    pthread_mutex_unlock(&first);
    pthread_mutex_unlock(&second);
    return NULL;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void *(*run)(void *is_late);
    } races[] = {{"lost", lost}, {"locked", locked}, {"order", order}, {"deadlock", deadlock}};
    for (size_t i = 0; argc == 2 && i < sizeof races / sizeof *races; i++) {
        pthread_t threads[2];
        if (strcmp(argv[1], races[i].name) != 0)
            continue;
        pthread_create(&threads[0], NULL, races[i].run, NULL);
        pthread_create(&threads[1], NULL, races[i].run, threads);
        pthread_join(threads[0], NULL);
        pthread_join(threads[1], NULL);
        return balance == 2 ? 0 : 3;
    }
    return 2;
}
