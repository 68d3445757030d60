/* Turns a folder's tokenizer.json, or its vocab.json and merges.txt, into our description of a tokeniser. */
#include "huggingface/folder.h"
#include "tokenizer/bpe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define END_OF_TEXT "<|endoftext|>"

typedef struct importer {
    const char *folder;
    int rows;      /* of the model's embedding */
    json_t *ids;   /* token -> id */
    json_t *added; /* the same, for the tokens that are matched whole */
    json_t *merges;
    tg_error *error;
} importer;

static bool refuse(const importer *in, const char *reason) {
    return tg_error_set(in->error, TG_INVALID, "%s: the tokeniser %s", in->folder, reason);
}

static bool unset(const importer *in, const json_t *object, const char *file, const char *const *fields) {
    return tg_require_unset(object, fields, tg_folder_path(in->folder, file).text, in->error);
}

/* Without an `id`, a token counts only if the vocabulary has it. One that the model has no row for, as is
 * common for padding, is left out. */
static void add_text(importer *in, const char *text, json_t *id) {
    if (text && !id) id = json_object_get(in->ids, text);
    if (text && id && json_integer_value(id) < in->rows)
        tg_json_made(json_object_set(in->added, text, id) == 0 && json_object_set(in->ids, text, id) == 0,
                     in->error);
}

/* `token` is a string, or an object with "content" and options. */
static void add_token(importer *in, const json_t *token, json_t *id) {
    static const char *const options[] = {"lstrip", "rstrip", "single_word", NULL};
    if (tg_require_unset(token, options, "an added token", in->error))
        add_text(in, json_string_value(json_is_object(token) ? json_object_get(token, "content") : token),
                 id);
}

/* The settings in tokenizer_config.json or special_tokens_map.json, which may be absent. */
static void read_settings(importer *in, const char *file) {
    static const char *const options[] = {"add_prefix_space",     "add_bos_token", "add_eos_token",
                                          "split_special_tokens", "auto_map",      NULL};
    static const char *const roles[] = {"bos_token", "eos_token", "unk_token", "pad_token",
                                        "sep_token", "cls_token", "mask_token"};
    json_t *settings = tg_folder_json(in->folder, file, in->error);
    unset(in, settings, file, options);
    const char *key = NULL;
    json_t *token = NULL;
    json_object_foreach(json_object_get(settings, "added_tokens_decoder"), key, token) {
        json_t *id = json_integer(strtoll(key, NULL, 10));
        if (tg_json_made(id != NULL, in->error)) add_token(in, token, id);
        json_decref(id);
    }
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        add_token(in, json_object_get(settings, roles[i]), NULL);
    const json_t *more = json_object_get(settings, "additional_special_tokens");
    for (size_t i = 0; i < json_array_size(more); i++) add_token(in, json_array_get(more, i), NULL);
    json_decref(settings);
}

/* Takes over `merge`, which is NULL if jansson could not make it. */
static bool add_merge(importer *in, json_t *merge) {
    if (json_array_append_new(in->merges, merge) == 0) return true;
    return tg_json_made(errno != ENOMEM, in->error) &&
           refuse(in, "has a merge that is not two tokens in UTF-8");
}

static void read_merges_file(importer *in) {
    size_t size = 0;
    char *text = tg_folder_text(in->folder, "merges.txt", &size, in->error);
    if (!text) return;
    if (strlen(text) != size) refuse(in, "has a NUL in merges.txt");
    errno = 0;
    for (const char *line = text; !tg_failed(in->error) && *line; line += strspn(line, "\r\n")) {
        const size_t length = strcspn(line, "\r\n");
        const bool comment = line == text && strncmp(line, "#version", strlen("#version")) == 0;
        if (length > 0 && !comment) add_merge(in, json_stringn(line, length));
        line += length;
    }
    free(text);
}

static void read_vocab_and_merges(importer *in) {
    in->ids = tg_folder_json(in->folder, "vocab.json", in->error);
    if (!json_is_object(in->ids)) {
        refuse(in, "is missing: it needs tokenizer.json, or vocab.json and merges.txt");
        return;
    }
    read_merges_file(in);
    json_t *added = tg_folder_json(in->folder, "added_tokens.json", in->error);
    add_text(in, END_OF_TEXT, NULL);
    const char *text = NULL;
    json_t *id = NULL;
    json_object_foreach(added, text, id) add_text(in, text, id);
    json_decref(added);
}

static bool has_type(const json_t *part, const char *type) {
    return tg_json_is(json_object_get(part, "type"), type);
}

static bool adds_no_tokens(const json_t *post_processor) {
    return !json_is_object(post_processor) || has_type(post_processor, "ByteLevel") ||
           (has_type(post_processor, "TemplateProcessing") &&
            json_array_size(json_object_get(post_processor, "single")) == 1);
}

static bool is_gpt2_pipeline(const importer *in, const json_t *file) {
    static const char *const model_options[] = {
        "dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback", "ignore_merges", NULL};
    const json_t *model = json_object_get(file, "model");
    const json_t *splitter = json_object_get(file, "pre_tokenizer");
    if ((json_object_get(model, "type") && !has_type(model, "BPE")) || !has_type(splitter, "ByteLevel") ||
        json_is_false(json_object_get(splitter, "use_regex")))
        return refuse(in, "is not GPT-2's byte-level BPE");
    return unset(in, file, "tokenizer.json", (const char *const[]){"normalizer", NULL}) &&
           unset(in, splitter, "tokenizer.json", (const char *const[]){"add_prefix_space", NULL}) &&
           unset(in, model, "tokenizer.json", model_options);
}

/* Merges are "left right" in older files and ["left", "right"] in newer ones. */
static void read_tokenizer_file(importer *in, const json_t *file, bool bpe) {
    const json_t *model = json_object_get(file, "model");
    if (bpe) is_gpt2_pipeline(in, file);
    if (!bpe && !has_type(model, "WordLevel")) refuse(in, "is not the one that the model was exported with");
    if (!adds_no_tokens(json_object_get(file, "post_processor")))
        refuse(in, "has a post_processor that adds tokens, which tapegrad does not support");
    in->ids = json_incref(json_object_get(model, "vocab"));
    if (!json_is_object(in->ids)) refuse(in, "has no vocabulary");
    const json_t *added = json_object_get(file, "added_tokens");
    for (size_t i = 0; i < json_array_size(added) && !tg_failed(in->error); i++)
        add_token(in, json_array_get(added, i), json_object_get(json_array_get(added, i), "id"));
    const json_t *merges = json_object_get(model, "merges");
    errno = 0;
    for (size_t i = 0; i < json_array_size(merges) && !tg_failed(in->error); i++) {
        json_t *merge = json_array_get(merges, i);
        const char *left = json_string_value(json_array_get(merge, 0));
        const char *right = json_string_value(json_array_get(merge, 1));
        add_merge(in, left && right ? json_sprintf("%s %s", left, right) : json_incref(merge));
    }
}

/* The tokens by id. Ids must count from 0 with no gap. */
static json_t *list_tokens(const importer *in) {
    const size_t count = json_object_size(in->ids);
    json_t *tokens = json_array();
    for (size_t i = 0; i < count; i++) json_array_append_new(tokens, json_null());
    tg_json_made(tokens && json_array_size(tokens) == count, in->error);
    const char *token = NULL;
    json_t *value = NULL;
    json_object_foreach(in->ids, token, value) {
        int id = 0;
        if (!tg_json_int(value, &id) || !json_is_null(json_array_get(tokens, id)))
            refuse(in, "has ids that repeat or leave gaps");
        if (tg_failed(in->error)) break;
        tg_json_made(json_array_set_new(tokens, id, json_string_nocheck(token)) == 0, in->error);
    }
    return tokens;
}

static json_t *list_added(const importer *in) {
    json_t *ids = json_array();
    const char *token = NULL;
    json_t *id = NULL;
    json_object_foreach(in->added, token, id) tg_json_made(json_array_append(ids, id) == 0, in->error);
    return ids;
}

static void fill_description(importer *in, json_t *description, const json_t *config) {
    const bool bpe = tg_json_is(json_object_get(description, "input"), "bpe");
    json_t *file = tg_folder_json(in->folder, "tokenizer.json", in->error);
    if (!file && json_object_get(description, "tokens")) return; /* only our model was saved again */
    if (file)
        read_tokenizer_file(in, file, bpe);
    else
        read_vocab_and_merges(in);
    json_decref(file);
    if (tg_failed(in->error)) return;
    read_settings(in, "tokenizer_config.json");
    read_settings(in, "special_tokens_map.json");
    if (!tg_json_made(json_object_set_new(description, "tokens", list_tokens(in)) == 0, in->error) || !bpe)
        return;

    json_t *end = json_object_get(config, "eos_token_id");
    if (json_is_array(end)) end = json_array_get(end, 0);
    if (!json_is_integer(end) || (size_t)json_integer_value(end) >= json_object_size(in->ids))
        end = json_object_get(in->ids, END_OF_TEXT);
    tg_json_made(
        json_object_set(description, "merges", in->merges) == 0 &&
            json_object_set_new(description, "bpe", json_pack("{s:o}", "added", list_added(in))) == 0 &&
            (!end || json_object_get(description, "end") || json_object_set(description, "end", end) == 0),
        in->error);
}

tg_tokenizer *tg_import_tokenizer(const char *folder, const json_t *config, int vocab, tg_error *error) {
    json_t *own = json_object_get(config, OWN_TOKENIZER);
    json_t *description = json_is_object(own)
                              ? json_incref(own)
                              : json_pack("{s:i, s:s, s:s}", "version", 1, "format", "text", "input", "bpe");
    importer in = {
        .folder = folder, .rows = vocab, .added = json_object(), .merges = json_array(), .error = error};
    if (tg_json_made(description && in.added && in.merges, error)) fill_description(&in, description, config);
    tg_tokenizer *tokenizer = tg_failed(error) ? NULL : tg_tokenizer_from_object(description, error);
    json_decref(in.ids);
    json_decref(in.added);
    json_decref(in.merges);
    json_decref(description);
    return tokenizer;
}
