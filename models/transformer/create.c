/* Building a transformer and its key-value cache. */
#include "transformer/transformer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static tg_transformer_config with_defaults(tg_transformer_config config) {
    if (config.mlp_width == 0 && config.width > 0 && config.width <= TG_MAX_WIDTH)
        config.mlp_width = 4 * config.width;
    if (config.norm_epsilon == 0) config.norm_epsilon = 1e-5;
    return config;
}

static bool config_valid(tg_transformer_config c, tg_error *error) {
    const struct {
        const char *name;
        int value, most;
    } sizes[] = {
        {"layers", c.layers, TG_MAX_LAYERS}, {"width", c.width, TG_MAX_WIDTH},
        {"heads", c.heads, TG_MAX_WIDTH},    {"context", c.context, TG_MAX_CONTEXT},
        {"vocab", c.vocab, TG_MAX_VOCAB},    {"mlp_width", c.mlp_width, 4 * TG_MAX_WIDTH},
    };
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if (sizes[i].value < 1 || sizes[i].value > sizes[i].most)
            return tg_error_set(error, TG_INVALID, "%s is %d, outside 1 to %d", sizes[i].name, sizes[i].value,
                                sizes[i].most);
    if (c.width % c.heads != 0)
        return tg_error_set(error, TG_INVALID, "width %d does not split into %d heads", c.width, c.heads);
    if (!(c.dropout >= 0 && c.dropout < 1))
        return tg_error_set(error, TG_INVALID, "dropout is %g, outside [0, 1)", c.dropout);
    if (!(c.norm_epsilon > 0 && isfinite(c.norm_epsilon)))
        return tg_error_set(error, TG_INVALID, "norm_epsilon is %g, not positive", c.norm_epsilon);
    return tg_position_name(c.positions) ||
           tg_error_set(error, TG_INVALID, "the kind of positions is unknown");
}

int64_t tg_transformer_size(tg_transformer_config config, tg_error *error) {
    config = with_defaults(config);
    if (tg_failed(error) || !config_valid(config, error)) return -1;
    const int64_t width = config.width;
    const int64_t block = 4 * width * width + 2 * width * config.mlp_width + 9 * width + config.mlp_width;
    const int64_t table_rows = (config.untied ? 2 : 1) * config.vocab +
                               (config.positions == TG_POSITIONS_LEARNED ? config.context : 0);
    return config.layers * block + table_rows * width + 2 * width;
}

double tg_transformer_tape_bytes(tg_transformer_config config, int64_t tokens) {
    config = with_defaults(config);
    const double block =
        (config.dropout > 0 ? 12.0 : 10.0) * config.width + 2.0 * config.mlp_width + 2.0 * config.heads;
    /* Backward recycles its buffers, so it adds about one block and the logits' gradient. */
    return (double)tokens * ((config.layers + 1.0) * block + 4.0 * config.width + 2.0 * config.vocab) *
           sizeof(tg_real);
}

typedef struct {
    char text[32];
} layer_name;

static layer_name in_block(int index, const char *layer) {
    layer_name name;
    (void)snprintf(name.text, sizeof name.text, "h.%d.%s", index, layer);
    return name;
}

static tg_norm_layer norm_init(const tg_transformer *model, const char *name) {
    tg_norm_layer norm = tg_norm_init(model->params, name, model->config.width);
    norm.epsilon = model->config.norm_epsilon;
    return norm;
}

static void add_layers(tg_transformer *model) {
    const tg_transformer_config c = model->config;
    tg_params *params = model->params;
    model->tokens = tg_embedding_init(params, "wte", c.vocab, c.width);
    model->positions = tg_positions_init(params, "wpe", c.positions, c.context, c.width);
    for (int i = 0; i < c.layers; i++) {
        tg_block *block = &model->blocks[i];
        block->attention_norm = norm_init(model, in_block(i, "ln_1").text);
        block->attention = tg_attention_init(params, in_block(i, "attn").text, c.width, c.heads);
        block->mlp_norm = norm_init(model, in_block(i, "ln_2").text);
        block->expand = tg_linear_init(params, in_block(i, "mlp.c_fc").text, c.width, c.mlp_width);
        block->contract = tg_linear_init(params, in_block(i, "mlp.c_proj").text, c.mlp_width, c.width);
    }
    model->final_norm = norm_init(model, "ln_f");
    model->head =
        c.untied ? tg_embedding_init(params, "lm_head", c.vocab, c.width).weight : model->tokens.weight;
}

static bool fits_in_memory(const char *what, double values, tg_error *error) {
    const double bytes = values * sizeof(tg_real);
    const double limit = (double)tg_memory_limit();
    return bytes <= limit ||
           tg_error_set(error, TG_NO_MEMORY, "%s needs %.1f GB of memory, and there are %.1f GB", what,
                        bytes / 1e9, limit / 1e9);
}

static tg_transformer *create(tg_transformer_config config, uint64_t seed, bool blank, tg_error *error) {
    const int64_t size = tg_transformer_size(config, error);
    if (size < 0 || !fits_in_memory("the model", (double)size, error)) return NULL;
    tg_transformer *model = tg_allocate(1, sizeof *model + config.layers * sizeof(tg_block), error);
    if (!model) return NULL;
    model->config = with_defaults(config);
    model->params = tg_params_new(seed);
    if (!model->params)
        tg_error_set(error, TG_NO_MEMORY, "out of memory: cannot create the model's parameters");
    tg_params_skip_init(model->params, blank);
    add_layers(model);
    tg_params_skip_init(model->params, false);

    const tg_error *failure = tg_params_error(model->params);
    if (!failure) return model;
    tg_error_set(error, failure->status, "%s", failure->message);
    tg_transformer_free(model);
    return NULL;
}

tg_transformer *tg_transformer_new(tg_transformer_config config, uint64_t seed, tg_error *error) {
    return create(config, seed, false, error);
}

tg_transformer *tg_transformer_new_blank(tg_transformer_config config, tg_error *error) {
    return create(config, 0, true, error);
}

void tg_transformer_free(tg_transformer *model) {
    if (model) tg_params_free(model->params);
    free(model);
}

tg_transformer_config tg_transformer_get_config(const tg_transformer *model) {
    return model ? model->config : (tg_transformer_config){0};
}

tg_params *tg_transformer_params(const tg_transformer *model) { return model ? model->params : NULL; }

tg_kv_cache *tg_kv_cache_new(const tg_transformer *model, int64_t slots, int64_t capacity, tg_error *error) {
    if (!model || slots < 1 || capacity < 1) {
        tg_error_set(error, TG_INVALID, "a cache needs a model, and at least one slot of one token");
        return NULL;
    }
    const int64_t per_token = 2 * (int64_t)model->config.layers * model->config.width;
    if (!fits_in_memory("the key-value cache", (double)slots * (double)capacity * (double)per_token, error))
        return NULL;
    tg_kv_cache *cache = tg_allocate(1, sizeof *cache + slots * sizeof *cache->lengths, error);
    if (!cache) return NULL;
    *cache = (tg_kv_cache){model, slots, capacity,
                           tg_allocate(slots * capacity * per_token, sizeof(tg_real), error)};
    if (cache->values) return cache;
    free(cache);
    return NULL;
}

void tg_kv_cache_free(tg_kv_cache *cache) {
    if (cache) free(cache->values);
    free(cache);
}

static bool has_slot(const tg_kv_cache *cache, int64_t slot) {
    return cache && slot >= 0 && slot < cache->slots;
}

int64_t tg_kv_cache_length(const tg_kv_cache *cache, int64_t slot) {
    return has_slot(cache, slot) ? cache->lengths[slot] : 0;
}

void tg_kv_cache_clear(tg_kv_cache *cache, int64_t slot) {
    if (has_slot(cache, slot)) cache->lengths[slot] = 0;
}
