/* Much printing goes through a buffer that the host reads by itself, so that it is neither slow nor
 * lost when the guest is stopped. The host's side is in print_buffer.rs. */
#include "shim.h"

/* A few pieces do not repay the asking, or the pages that the buffer would dirty. */
enum { PIECES_BEFORE_ASKING = 16, ROOM = 16 << 10 };

static struct {
    uint32_t used;
    /* The host clears it at each of our calls, since any might change what descriptor 1 is. */
    uint32_t is_open;
    char bytes[ROOM];
} buffer;

IMPORT("open_print_buffer") void host_open_print_buffer(void *buffer);

/* Says whether it took the text. recipe/edits/speed.py adds the call. */
int wardian_print(const void *text, size_t length) {
    static unsigned pieces;
    if (length > ROOM) return false;
    if (buffer.is_open ? length > ROOM - buffer.used : ++pieces % PIECES_BEFORE_ASKING == 0) {
        host_open_print_buffer(&buffer);
    }
    if (!buffer.is_open) return false;
    memcpy(buffer.bytes + buffer.used, text, length);
    buffer.used += length;
    return true;
}
