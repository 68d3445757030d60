/* Writes a model as a Hugging Face GPT-2 folder. */
#include "errors.h"
#include "huggingface/folder.h"

#include <tapegrad/nn_ops.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The same function with learned positions, whose table holds the sinusoids, or zeros for no positions. */
static tg_transformer *with_position_table(const tg_transformer *model, tg_error *error) {
    tg_transformer_config config = tg_transformer_get_config(model);
    const bool sinusoidal = config.positions == TG_POSITIONS_SINUSOIDAL;
    config.positions = TG_POSITIONS_LEARNED;
    tg_transformer *twin = tg_transformer_recast(model, config, error);
    if (!twin || !sinusoidal) return twin;
    tg_tape *tape = tg_tape_new();
    const tg_real *table = tg_data(tg_sinusoids(tape, config.context, config.width));
    tg_real *rows = tg_param_edit(tg_params_find(tg_transformer_params(twin), "wpe.weight"));
    if (table)
        memcpy(rows, table, sizeof *table * config.context * config.width);
    else
        tg_error_set(error, TG_NO_MEMORY, "out of memory");
    tg_tape_free(tape);
    return twin;
}

static json_t *token_id(int32_t id) { return id == TG_NO_TOKEN ? json_null() : json_integer(id); }

static json_t *describe_config(tg_transformer_config c, tg_tokenizer_info info, json_t *own) {
    const char *dtype = sizeof(tg_real) == 4 ? "float32" : "float64";
    return json_pack(
        "{s:s, s:[s], s:i, s:i, s:i, s:i, s:i, s:i, s:s, s:f, s:f, s:f, s:f, s:b, s:o, s:o, s:s, s:s, s:O}",
        "model_type", "gpt2", "architectures", "GPT2LMHeadModel", "n_layer", c.layers, "n_head", c.heads,
        "n_embd", c.width, "n_inner", c.mlp_width, "n_positions", c.context, "vocab_size", c.vocab,
        "activation_function", "gelu_new", "layer_norm_epsilon", c.norm_epsilon, "embd_pdrop", c.dropout,
        "resid_pdrop", c.dropout, "attn_pdrop", 0.0, "tie_word_embeddings", !c.untied, "bos_token_id",
        token_id(info.end), "eos_token_id", token_id(info.end), "dtype", dtype, "torch_dtype", dtype,
        OWN_TOKENIZER, own);
}

/* The token `id` if the pipeline matches it whole, or null. A plain BPE piece given a role would change the
 * encoding. */
static json_t *marker(const json_t *pipeline, int32_t id) {
    const json_t *added = json_object_get(pipeline, "added_tokens");
    for (size_t i = 0; i < json_array_size(added); i++)
        if (json_integer_value(json_object_get(json_array_get(added, i), "id")) == id)
            return json_object_get(json_array_get(added, i), "content");
    return json_null();
}

static json_t *describe_settings(const json_t *pipeline, tg_tokenizer_info info, int context) {
    const bool bpe = info.kinds[TG_INPUT] == TG_TOKENS_BPE;
    json_t *end = marker(pipeline, info.end);
    return json_pack("{s:s, s:i, s:b, s:[ss], s:O, s:O, s:O, s:O}", "tokenizer_class",
                     bpe ? "GPT2Tokenizer" : "PreTrainedTokenizerFast", "model_max_length", context,
                     "clean_up_tokenization_spaces", false, "model_input_names", "input_ids",
                     "attention_mask", "bos_token", end, "eos_token", end, "unk_token",
                     bpe ? end : json_null(), "sep_token", marker(pipeline, info.separator));
}

static bool make_folder(const char *folder, tg_error *error) {
    tg_path path = tg_folder_path(folder, "");
    for (char *slash = strchr(path.text + 1, '/'); slash && !tg_failed(error);
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path.text, 0777) != 0 && errno != EEXIST)
            tg_error_set(error, TG_IO, "cannot create %s: %s", path.text, strerror(errno));
        *slash = '/';
    }
    return !tg_failed(error);
}

/* config.json comes last, so a new folder that was left unfinished is not taken for a model. */
static bool write_folder(const tg_transformer *model, const tg_tokenizer *tokenizer, const char *folder,
                         tg_error *error) {
    const tg_transformer_config config = tg_transformer_get_config(model);
    const tg_tokenizer_info info = tg_tokenizer_get_info(tokenizer);
    char *text = tg_tokenizer_to_json(tokenizer, error);
    json_t *own = text ? tg_json_parse(text, strlen(text), "the tokeniser", error) : NULL;
    free(text);
    json_t *pipeline = own ? tg_export_tokenizer(own, info, error) : NULL;
    if (info.kinds[TG_INPUT] == TG_TOKENS_BPE) { /* these are large, and tokenizer.json has them */
        json_object_del(own, "tokens");
        json_object_del(own, "merges");
    }
    const bool written = pipeline && make_folder(folder, error) &&
                         tg_save(tg_folder_path(folder, "model.safetensors").text,
                                 tg_transformer_params(model), NULL, error) &&
                         tg_folder_write(folder, "tokenizer.json", json_incref(pipeline), error) &&
                         tg_folder_write(folder, "tokenizer_config.json",
                                         describe_settings(pipeline, info, config.context), error) &&
                         tg_folder_write(folder, "config.json", describe_config(config, info, own), error);
    json_decref(pipeline);
    json_decref(own);
    return written;
}

bool tg_model_export(const tg_model *model, const char *folder, tg_error *error) {
    error = ERROR_OR_SCRATCH(error);
    if (!model || !folder || !*folder)
        return tg_error_set(error, TG_INVALID, "export needs a model and a folder");
    const tg_transformer *transformer = tg_model_transformer(model);
    const tg_position_kind positions = tg_transformer_get_config(transformer).positions;
    if (positions == TG_POSITIONS_ROPE || positions == TG_POSITIONS_ALIBI)
        return tg_error_set(
            error, TG_INVALID,
            "GPT-2 cannot express %s positions: they act inside attention, and GPT-2 only adds a table "
            "to the embeddings; train with --positions learned or sinusoidal",
            positions == TG_POSITIONS_ROPE ? "rotary (rope)" : "ALiBi (alibi)");
    tg_transformer *twin = positions == TG_POSITIONS_LEARNED ? NULL : with_position_table(transformer, error);
    const bool written = !tg_failed(error) &&
                         write_folder(twin ? twin : transformer, tg_model_tokenizer(model), folder, error);
    tg_transformer_free(twin);
    return written;
}
