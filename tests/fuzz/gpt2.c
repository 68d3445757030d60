/* libFuzzer target: the configuration and tokeniser of a GPT-2 folder, and a text to encode, separated by
 * NULs. An empty part is a missing file. The weights are the fixture's. */
#include "fuzz.h"

#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const files[] = {"config.json", "tokenizer.json", "tokenizer_config.json",
                                        "vocab.json",  "merges.txt",     "added_tokens.json"};
    require(access("model.safetensors", R_OK) == 0 ||
            symlink(FIXTURES "/gpt2/model.safetensors", "model.safetensors") == 0);
    const char *part = (const char *)bytes;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const size_t length = strnlen(part, size);
        (void)remove(files[i]);
        if (length > 0) put_file(files[i], part, length);
        part += length + (length < size);
        size -= length + (length < size);
    }
    tg_model *model = load_and_run(".");
    const tg_tokenizer *tokenizer = tg_model_tokenizer(model);
    int64_t count = 0;
    int32_t *ids = tg_tokenizer_encode(tokenizer, TG_INPUT, part, size, &count, NULL);
    for (int64_t i = 0; i < count; i++) require(tg_tokenizer_token(tokenizer, ids[i]) != NULL);
    if (ids) free(tg_tokenizer_decode(tokenizer, TG_INPUT, ids, count, NULL));
    free(ids);
    tg_model_free(model);
    return 0;
}
