/* The transformer's forward pass: one function for training, scoring, generating and looking inside. */
#include "transformer/transformer.h"

#include <tapegrad/elementwise.h>
#include <tapegrad/nn_ops.h>

#include <inttypes.h>

/* A batch as rows, one a token. */
typedef struct {
    int64_t rows;
    const int32_t *tokens;
    int32_t *positions;
    tg_sequence *sequences;
    int64_t sequence_count;
    int32_t *wanted; /* the rows that need logits */
    int64_t wanted_count;
    tg_kv_cache *cache; /* optional */
    tg_real *weights;   /* optional: [layers, heads, rows, rows] */
} pass;

/* The attention layer short of its output projection, which `forward` applies to fewer rows if it can. */
static tg_tensor attend(const tg_transformer *model, int layer, tg_tensor x, const pass *p) {
    const tg_block *block = &model->blocks[layer];
    tg_attention_options options = {.heads = model->config.heads,
                                    .causal = true,
                                    .positions = model->config.positions,
                                    .sequences = p->sequences,
                                    .sequence_count = p->sequence_count};
    if (p->weights) options.weights = p->weights + (int64_t)layer * options.heads * p->rows * p->rows;
    tg_kv_rows cached;
    if (p->cache) {
        cached.rows = p->cache->slots * p->cache->capacity;
        cached.keys = p->cache->values + 2 * (int64_t)layer * cached.rows * model->config.width;
        cached.values = cached.keys + cached.rows * model->config.width;
        options.cache = &cached;
    }
    return tg_packed_attention(
        tg_linear_forward(block->attention.qkv, tg_norm_forward(block->attention_norm, x)), options);
}

static tg_tensor mlp(const tg_block *block, tg_tensor x) {
    return tg_linear_forward(block->contract,
                             tg_gelu(tg_linear_forward(block->expand, tg_norm_forward(block->mlp_norm, x))));
}

/* [wanted rows, vocab]. */
static tg_tensor forward(const tg_transformer *model, tg_tape *tape, const pass *p) {
    const double dropout = model->config.dropout;
    tg_tensor x = tg_embedding_forward(model->tokens, tape, tg_ids_from(p->tokens, TG_SHAPE(p->rows)));
    x = tg_dropout(tg_positions_forward_at(model->positions, x, tg_ids_from(p->positions, TG_SHAPE(p->rows))),
                   dropout);

    for (int layer = 0; layer < model->config.layers; layer++) {
        const tg_block *block = &model->blocks[layer];
        tg_tensor attended = attend(model, layer, x, p);
        /* After the last attention no row looks at another, so the unwanted ones can go. An embedding
         * is a choice of rows. */
        if (layer + 1 == model->config.layers && p->wanted_count < p->rows) {
            const tg_ids wanted = tg_ids_from(p->wanted, TG_SHAPE(p->wanted_count));
            x = tg_embedding(x, wanted);
            attended = tg_embedding(attended, wanted);
        }
        x = tg_add(x, tg_dropout(tg_linear_forward(block->attention.output, attended), dropout));
        x = tg_add(x, tg_dropout(mlp(block, x), dropout));
    }
    x = tg_norm_forward(model->final_norm, x);
    return tg_matmul_transposed(x, false, tg_use(tape, model->head), true);
}

static bool batch_valid(const tg_transformer *model, tg_tape *tape, tg_batch batch,
                        const tg_kv_cache *cache) {
    if (!model || !batch.tokens || !batch.starts || batch.sequences < 0) {
        tg_fail(tape, "transformer: the model or the batch is missing");
        return false;
    }
    for (int64_t s = 0; s < batch.sequences; s++) {
        if (batch.starts[s] < 0 || batch.starts[s + 1] < batch.starts[s] ||
            batch.starts[s + 1] - batch.starts[0] > INT32_MAX) {
            tg_fail(tape,
                    "transformer: sequence %" PRId64
                    " has a negative start or length, or the batch is too long",
                    s);
            return false;
        }
        const int64_t length = batch.starts[s + 1] - batch.starts[s] + tg_kv_cache_length(cache, s);
        if (cache && length > cache->capacity)
            tg_fail(tape, "transformer: %" PRId64 " tokens do not fit in a cache of %" PRId64, length,
                    cache->capacity);
    }
    return !tg_tape_error(tape);
}

/* With a cache, the last row of each sequence is wanted; otherwise each row that has a target. */
static bool lay_out(const tg_transformer *model, tg_tape *tape, tg_batch batch, pass *p) {
    if (!batch_valid(model, tape, batch, p->cache)) return false;
    p->rows = batch.starts[batch.sequences] - batch.starts[0];
    p->tokens = batch.tokens + batch.starts[0];
    p->positions = tg_tape_allocate(tape, p->rows, sizeof *p->positions);
    p->wanted = tg_tape_allocate(tape, p->rows, sizeof *p->wanted);
    p->sequences = tg_tape_allocate(tape, batch.sequences, sizeof *p->sequences);
    if (tg_tape_error(tape)) return false;

    for (int64_t s = 0; s < batch.sequences; s++) {
        const int64_t first = batch.starts[s] - batch.starts[0];
        const int64_t length = batch.starts[s + 1] - batch.starts[s];
        const int64_t earlier = tg_kv_cache_length(p->cache, s);
        if (length > 0)
            p->sequences[p->sequence_count++] =
                (tg_sequence){first, length, p->cache ? s * p->cache->capacity : first, earlier + length};
        for (int64_t i = 0; i < length; i++) {
            p->positions[first + i] = (int32_t)(earlier + i);
            const bool scored = p->cache ? i + 1 == length
                                         : !batch.targets || batch.targets[batch.starts[s] + i] != TG_IGNORE;
            if (scored) p->wanted[p->wanted_count++] = (int32_t)(first + i);
        }
    }
    return true;
}

static tg_tensor run(const tg_transformer *model, tg_tape *tape, tg_batch batch, pass *p) {
    return lay_out(model, tape, batch, p) ? forward(model, tape, p)
                                          : tg_fail(tape, "transformer: the batch is invalid");
}

tg_batch tg_batch_slice(tg_batch batch, int64_t first, int64_t count) {
    if (!batch.starts || first < 0 || count < 0 || first > batch.sequences || count > batch.sequences - first)
        return (tg_batch){0};
    return (tg_batch){batch.tokens, batch.targets, batch.starts + first, count};
}

tg_tensor tg_transformer_logits(const tg_transformer *model, tg_tape *tape, tg_batch batch) {
    return run(model, tape, batch, &(pass){0});
}

tg_tensor tg_transformer_loss(const tg_transformer *model, tg_tape *tape, tg_batch batch) {
    if (!batch.targets) return tg_fail(tape, "transformer: a loss needs a batch with targets");
    pass p = {0};
    const tg_tensor logits = run(model, tape, batch, &p);
    int32_t *targets = tg_tape_allocate(tape, p.wanted_count, sizeof *targets);
    for (int64_t i = 0; targets && i < p.wanted_count; i++)
        targets[i] = batch.targets[batch.starts[0] + p.wanted[i]];
    return tg_cross_entropy(logits, tg_ids_from(targets, TG_SHAPE(p.wanted_count)));
}

tg_tensor tg_transformer_attention(const tg_transformer *model, tg_tape *tape, const int32_t *tokens,
                                   int64_t length, tg_real *weights) {
    const bool had_grad = tg_tape_set_grad(tape, false);
    const tg_tensor logits = run(model, tape, (tg_batch){tokens, NULL, (const int64_t[]){0, length}, 1},
                                 &(pass){.weights = weights});
    tg_tape_set_grad(tape, had_grad);
    return logits;
}

tg_tensor tg_transformer_extend(const tg_transformer *model, tg_tape *tape, tg_kv_cache *cache,
                                tg_batch batch) {
    if (!cache || cache->model != model || batch.sequences > cache->slots)
        return tg_fail(tape, "transformer: the cache is missing, is another model's, or has too few slots");
    const bool had_grad = tg_tape_set_grad(tape, false);
    const tg_tensor logits = run(model, tape, batch, &(pass){.cache = cache});
    tg_tape_set_grad(tape, had_grad);
    for (int64_t s = 0; s < batch.sequences && tg_valid(logits); s++)
        cache->lengths[s] += batch.starts[s + 1] - batch.starts[s];
    return logits;
}
