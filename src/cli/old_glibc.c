// Debian's libevent is built for glibc 2.36, which added these two. The wheel links it
// against 2.28.
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 36
#include <sys/random.h>

void arc4random_buf(void *bytes, size_t size);
uint32_t arc4random(void);

void arc4random_buf(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = getrandom((char *)bytes + done, size - done, 0);
        if (count < 0 && errno != EINTR)
            abort(); // As glibc does: callers have no way to hear of a failure.
        done += count < 0 ? 0 : (size_t)count;
    }
}

uint32_t arc4random(void)
{
    uint32_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}
#endif
