/* libFuzzer target: any bytes as a checkpoint. Some inputs are put into gzip first, and some get a header
 * length that fits, since a mutation would seldom get past the CRC or the length. */
#include "fuzz.h"

#include <string.h>
#include <zlib.h>

static void put_checkpoint(const char *path, const uint8_t *bytes, size_t size) {
    uint8_t *copy = tg_allocate(size, 1, NULL);
    require(copy != NULL);
    memcpy(copy, bytes, size);
    for (size_t at = 8; size % 2 && at + 3 <= size; at++) {
        if (memcmp(copy + at, "]}}", 3) != 0) continue;
        uint64_t end = at + 3;
        while (end < size && end % 8 && copy[end] == ' ') end++;
        memcpy(copy, &(uint64_t){end - 8}, 8);
    }
    put_file(path, copy, size % 5 == 1 ? 0 : size);
    if (size % 5 == 1) {
        gzFile file = gzopen(path, "ab1");
        require(file && gzwrite(file, copy, (unsigned)size) == (int)size && gzclose(file) == Z_OK);
    }
    free(copy);
}

/* Whatever tensors the header lists, into parameters made to fit. */
static void read_tensors(const char *path) {
    tg_error error = {0};
    tg_checkpoint *file = tg_checkpoint_open(path, &error);
    require((file == NULL) == tg_failed(&error));
    tg_params *params = tg_params_new(0);
    for (int i = 0; i < tg_checkpoint_count(file); i++) {
        const tg_stored_tensor *tensor = tg_checkpoint_tensor(file, i);
        tg_param_new(params, tensor->shape, tg_init_constant(0), "%s", tensor->name);
    }
    if (tg_checkpoint_read(file, params, NULL, &error)) require(tg_checkpoint_verify(file, &error));
    tg_params_free(params);
    tg_checkpoint_close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    put_checkpoint("input", bytes, size);
    read_tensors("input");
    tg_model *model = load_and_run("input");
    tg_run_record_free(tg_run_record_read(model, NULL));
    tg_model_free(model);
    return 0;
}
