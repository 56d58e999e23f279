/* glibc's `_dl_find_object` for a static program, so that GCC's unwinder links against musl. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

/* The unwinder refers to these weakly, which alone would leave them out of a static program. */
void *const unwinder_needs[] = {pthread_once, pthread_mutex_lock, pthread_mutex_unlock};

static int note_tables(struct dl_phdr_info *program, size_t size, void *found) {
    (void)size;
    for (int place = 0; place < program->dlpi_phnum; place++) {
        if (program->dlpi_phdr[place].p_type == PT_GNU_EH_FRAME) {
            ((struct dl_find_object *)found)->dlfo_eh_frame = (void *)(program->dlpi_addr + program->dlpi_phdr[place].p_vaddr);
            return 1;
        }
    }
    return 0;
}

int _dl_find_object(void *address, struct dl_find_object *found) {
    (void)address;
    return dl_iterate_phdr(note_tables, found) == 1 ? 0 : -1;
}
