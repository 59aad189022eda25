/* Loaded with LD_PRELOAD, this moves the wall clock by the seconds that the file $CLOCK_OFFSET holds. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const long none = 0;
static const volatile long *offset = &none;

__attribute__((constructor)) static void map_offset(void) {
    const char *path = getenv("CLOCK_OFFSET");
    int file = path ? open(path, O_RDONLY) : -1;
    if (file >= 0) {
        offset = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, file, 0);
        close(file);
    }
}

int clock_gettime(clockid_t clock, struct timespec *moment) {
    int status = syscall(SYS_clock_gettime, clock, moment);
    if (clock == CLOCK_REALTIME) moment->tv_sec += *offset;
    return status;
}

int gettimeofday(struct timeval *moment, void *zone) {
    int status = syscall(SYS_gettimeofday, moment, zone);
    moment->tv_sec += *offset;
    return status;
}

time_t time(time_t *result) {
    struct timeval moment;
    gettimeofday(&moment, NULL);
    return result ? (*result = moment.tv_sec) : moment.tv_sec;
}
