/* qemu-user 7.2 answers an ioctl that it lacks, such as TCGETS2, with ENOSYS. A kernel says ENOTTY, and
 * then the older call is tried. Link this with `--wrap=ioctl`, or no serial port opens. */
#include <errno.h>

int __real_ioctl(int descriptor, unsigned long call, void *argument);

int __wrap_ioctl(int descriptor, unsigned long call, void *argument) {
    int result = __real_ioctl(descriptor, call, argument);
    if (result < 0 && errno == ENOSYS) {
        errno = ENOTTY;
    }
    return result;
}
