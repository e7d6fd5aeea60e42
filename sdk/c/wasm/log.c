// Sends what a function prints straight to the host's log.
//
// The WASI adapter would do that too, but it first asks for the preopened folders. The host takes that for a wish to
// read files, and would say so in each later error.

#include <stddef.h>
#include <stdint.h>

#define IMPORT(interface, name) __attribute__((import_module(interface "@0.2.12"), import_name(name)))

/// A `result<_, stream-error>`, of which only the first byte matters.
typedef struct {
    uint8_t has_failed;
    uint32_t error[2];
} written;

IMPORT("wasi:cli/stdout", "get-stdout") uint32_t weir_get_stdout(void);

IMPORT("wasi:io/streams", "[method]output-stream.blocking-write-and-flush")
void weir_write_and_flush(uint32_t stream, const uint8_t *bytes, size_t length, written *result);

typedef struct {
    const uint8_t *bytes;
    size_t length;
} part;

enum { STDOUT = 1, STDERR = 2, BAD_DESCRIPTOR = 8, IO_ERROR = 29, MOST_BYTES_A_WRITE = 4096 };

/// Defining this keeps the C library from importing `fd_write`. No file can be written, so nothing else needs it.
int32_t __imported_wasi_snapshot_preview1_fd_write(int32_t descriptor, const part *parts, size_t count, size_t *total) {
    static uint32_t stream;
    if (descriptor != STDOUT && descriptor != STDERR) {
        return BAD_DESCRIPTOR;
    }
    // No handle is 0.
    stream = stream != 0 ? stream : weir_get_stdout();
    *total = 0;
    for (const part *next = parts; next < parts + count; next++) {
        for (size_t at = 0; at < next->length; at += MOST_BYTES_A_WRITE) {
            size_t left = next->length - at;
            written result;
            weir_write_and_flush(stream, next->bytes + at, left < MOST_BYTES_A_WRITE ? left : MOST_BYTES_A_WRITE,
                                 &result);
            if (result.has_failed) {
                return IO_ERROR;
            }
        }
        *total += next->length;
    }
    return 0;
}
