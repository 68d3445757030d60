/* Inside a transformer. */
#ifndef TG_MODELS_TRANSFORMER_H
#define TG_MODELS_TRANSFORMER_H

#include <tapegrad/layers.h>
#include <tapegrad/transformer.h>

typedef struct tg_block {
    tg_norm_layer attention_norm;
    tg_attention_layer attention;
    tg_norm_layer mlp_norm;
    tg_linear_layer expand, contract;
} tg_block;

struct tg_transformer {
    tg_transformer_config config;
    tg_params *params;
    tg_embedding_layer tokens;
    tg_positions_layer positions;
    tg_norm_layer final_norm;
    tg_param *head; /* [vocab, width]; the token table itself, unless untied */
    tg_block blocks[];
};

struct tg_kv_cache {
    const tg_transformer *model;
    int64_t slots, capacity;
    tg_real *values; /* [layers, 2, slots, capacity, width] */
    int64_t lengths[];
};

#endif
