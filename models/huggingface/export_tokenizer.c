/* Describes a tokeniser in the format of Hugging Face's tokenizer.json. */
#include "huggingface/folder.h"

#include <string.h>

/* The fixed parts of each pipeline. Characters and words are cleaned as our files are, and then looked up. */
#define BYTE_LEVEL "{\"type\": \"ByteLevel\", \"add_prefix_space\": false, \"trim_offsets\": true}"
#define CLEAN                                                                                                \
    "\"normalizer\": {\"type\": \"Sequence\", \"normalizers\": [{\"type\": \"NFC\"},"                        \
    "{\"type\": \"Replace\", \"pattern\": {\"Regex\": \"\\\\r\\\\n?\"}, \"content\": \"\\n\"}]}"
#define KEEP_MATCHES(regex)                                                                                  \
    "\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"" regex "\"},"                      \
    "\"behavior\": \"Removed\", \"invert\": true}"
#define LOOK_UP "\"model\": {\"type\": \"WordLevel\", \"unk_token\": \"<| not in the vocabulary |>\"}"

static const char *const pipelines[] = {
    [TG_TOKENS_CHARS] = "{\"version\": \"1.0\"," CLEAN "," KEEP_MATCHES("[\\\\s\\\\S]") "," LOOK_UP "}",
    [TG_TOKENS_WORDS] = "{\"version\": \"1.0\"," CLEAN "," KEEP_MATCHES("\\\\n|\\\\S+") "," LOOK_UP "}",
    [TG_TOKENS_BPE] =
        "{\"version\": \"1.0\", \"pre_tokenizer\":" BYTE_LEVEL ", \"model\": {\"type\": \"BPE\"}}",
};

/* WordPiece, with a prefix that no word has, joins tokens by spaces. */
static const char *const decoders[] = {
    [TG_TOKENS_CHARS] = "{\"type\": \"Fuse\"}",
    [TG_TOKENS_WORDS] =
        "{\"type\": \"Sequence\", \"decoders\": ["
        "{\"type\": \"WordPiece\", \"prefix\": \" \", \"cleanup\": false}, {\"type\": \"Fuse\"},"
        "{\"type\": \"Replace\", \"pattern\": {\"Regex\": \" ?\\\\n ?\"}, \"content\": \"\\n\"}]}",
    [TG_TOKENS_BPE] = BYTE_LEVEL,
};

static json_t *parse(const char *text, tg_error *error) {
    return tg_json_parse(text, strlen(text), "a template", error);
}

static json_t *describe_vocabulary(const json_t *tokens, tg_error *error) {
    json_t *vocabulary = json_object();
    for (size_t id = 0; id < json_array_size(tokens) && !tg_failed(error); id++) {
        const char *token = json_string_value(json_array_get(tokens, id));
        if (json_object_get(vocabulary, token))
            tg_error_set(error, TG_INVALID,
                         "two tokens are spelt \"%.100s\", which tokenizer.json cannot express", token);
        tg_json_made(json_object_set_new(vocabulary, token, json_integer((json_int_t)id)) == 0, error);
    }
    return vocabulary;
}

static json_t *describe_added(const json_t *description, tg_tokenizer_info info, tg_error *error) {
    const json_t *tokens = json_object_get(description, "tokens");
    const json_t *ids = json_object_get(json_object_get(description, "bpe"), "added");
    const bool bpe = info.kinds[TG_INPUT] == TG_TOKENS_BPE;
    json_t *added = json_array();
    for (size_t i = 0; i < (bpe ? json_array_size(ids) : 2); i++) {
        const json_int_t marker = i == 0 ? info.end : info.separator;
        const json_int_t id = bpe ? json_integer_value(json_array_get(ids, i)) : marker;
        if (id == TG_NO_TOKEN) continue;
        json_t *token =
            json_pack("{s:I, s:O, s:b, s:b, s:b, s:b, s:b}", "id", id, "content", json_array_get(tokens, id),
                      "special", id == info.end || id == info.separator, "single_word", false, "lstrip",
                      false, "rstrip", false, "normalized", false);
        tg_json_made(json_array_append_new(added, token) == 0, error);
    }
    return added;
}

json_t *tg_export_tokenizer(const json_t *description, tg_tokenizer_info info, tg_error *error) {
    json_t *pipeline = parse(pipelines[info.kinds[TG_INPUT]], error);
    json_t *model = json_object_get(pipeline, "model");
    json_t *merges = json_object_get(description, "merges");
    const json_t *tokens = json_object_get(description, "tokens");
    tg_json_made(
        json_object_set_new(pipeline, "decoder", parse(decoders[info.kinds[TG_OUTPUT]], error)) == 0 &&
            json_object_set_new(pipeline, "added_tokens", describe_added(description, info, error)) == 0 &&
            json_object_set_new(model, "vocab", describe_vocabulary(tokens, error)) == 0 &&
            (!merges || json_object_set(model, "merges", merges) == 0),
        error);
    if (!tg_failed(error)) return pipeline;
    json_decref(pipeline);
    return NULL;
}
