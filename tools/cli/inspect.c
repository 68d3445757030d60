/* tapegrad inspect: verifies a whole file and describes it. */
#include "commands.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tapegrad/run.h>

enum { TOKENS_SHOWN = 24, METADATA_SHOWN = 60 };

static void append(cli_context *cli, json_t *array, json_t *value) {
    if (json_array_append_new(array, value) != 0) tg_error_set(&cli->error, TG_NO_MEMORY, "out of memory");
}

static void show_file(cli_context *cli, const tg_checkpoint *file, const char *path) {
    const char *version = tg_checkpoint_metadata(file, "format_version");
    const int64_t steps = tg_checkpoint_steps(file);
    const bool compressed = tg_checkpoint_compressed(file);
    cli_print(cli, "file        %s\n", cli_visible(cli, path));
    cli_print(cli, "verified    %s\n",
              compressed ? "header, length and CRC" : "header and length; a plain file has no CRC");
    if (version) cli_print(cli, "format      version %s\n", cli_visible(cli, version));
    if (steps >= 0) cli_print(cli, "optimiser   saved, at step %s\n", cli_count(cli, steps));
    cli_set(cli, "compressed", json_boolean(compressed));
    cli_set(cli, "format_version", version ? json_integer(strtoll(version, NULL, 10)) : json_null());
    cli_set(cli, "step", json_integer(steps > 0 ? steps : 0));
}

static void show_model(cli_context *cli, const tg_transformer *model) {
    const tg_transformer_config c = tg_transformer_get_config(model);
    const int64_t parameters = tg_params_size(tg_transformer_params(model));
    const char *positions = tg_position_name(c.positions);
    cli_print(cli, "model       layers %d, heads %d, width %d, context %d, positions %s: %s parameters\n",
              c.layers, c.heads, c.width, c.context, positions, cli_count(cli, parameters));
    cli_set(cli, "parameters", json_integer(parameters));
    cli_set(cli, "model",
            json_pack("{s:i, s:i, s:i, s:i, s:s, s:i, s:i, s:b, s:f}", "layers", c.layers, "heads", c.heads,
                      "width", c.width, "context", c.context, "positions", positions, "vocab", c.vocab,
                      "mlp_width", c.mlp_width, "tied", !c.untied, "dropout", c.dropout));
}

static void show_tokens(cli_context *cli, const tg_tokenizer *tokenizer) {
    const tg_tokenizer_info info = tg_tokenizer_get_info(tokenizer);
    const char *data = info.task ? info.task : tg_format_name(info.format);
    cli_print(cli, "data        %s, as %s", data, tg_token_kind_name(info.kinds[TG_INPUT]));
    if (info.kinds[TG_OUTPUT] != info.kinds[TG_INPUT])
        cli_print(cli, " to %s", tg_token_kind_name(info.kinds[TG_OUTPUT]));
    cli_print(cli, "\ntokens      %s:", cli_count(cli, info.vocab));
    json_t *tokens = json_array();
    for (int32_t id = 0; id < info.vocab; id++) {
        const char *token = tg_tokenizer_token(tokenizer, id);
        if (id < TOKENS_SHOWN)
            cli_print(cli, strchr(token, ' ') ? " \"%s\"" : " %s", cli_visible(cli, token));
        append(cli, tokens, json_string(token));
    }
    cli_print(cli, "%s\n", info.vocab > TOKENS_SHOWN ? " ..." : "");
    cli_set(cli, "data", json_string(data));
    cli_set(cli, "tokens", tokens);
}

/* The JSON has all of this in its metadata. */
static void show_run(cli_context *cli, const tg_model *model) {
    tg_run_record *run = tg_run_record_read(model, &cli->error);
    if (!run) return;
    cli_print(cli, "run         step %s of %s", cli_count(cli, run->step),
              cli_count(cli, run->settings.steps));
    const double loss = run->points ? run->history[run->points - 1].val_loss : NAN;
    cli_print(cli, isnan(loss) ? "\n" : "; latest held-out loss %.4f\n", loss);
    if (*run->command) cli_print(cli, "command     %s\n", cli_visible(cli, run->command));
    tg_run_record_free(run);
}

static void show_metadata(cli_context *cli, const tg_checkpoint *file) {
    json_t *metadata = json_object();
    for (int i = 0; tg_checkpoint_key(file, i); i++) {
        const char *key = tg_checkpoint_key(file, i);
        const char *value = tg_checkpoint_metadata(file, key);
        const size_t size = strlen(value);
        cli_print(cli, "%-11s %s: %s\n", i == 0 ? "metadata" : "", cli_visible(cli, key),
                  size > METADATA_SHOWN ? cli_format(cli, "(%s bytes)", cli_count(cli, (int64_t)size))
                                        : cli_visible(cli, value));
        if (json_object_set_new(metadata, key, json_string(value)) != 0)
            tg_error_set(&cli->error, TG_NO_MEMORY, "out of memory");
    }
    cli_set(cli, "metadata", metadata);
}

/* The table sums up the optimiser's state in one line; the JSON lists it. */
static void show_tensors(cli_context *cli, const tg_checkpoint *file) {
    json_t *tensors = json_array();
    int64_t state = 0;
    cli_print(cli, "\n");
    for (int i = 0; i < tg_checkpoint_count(file); i++) {
        const tg_stored_tensor *tensor = tg_checkpoint_tensor(file, i);
        if (strncmp(tensor->name, "optim.", strlen("optim.")) == 0)
            state += tg_shape_size(tensor->shape);
        else
            cli_print(cli, "%-40s %-4s %s\n", cli_visible(cli, tensor->name), tensor->dtype,
                      tg_shape_format(tensor->shape).text);
        json_t *shape = json_array();
        for (int axis = 0; axis < tensor->shape.rank; axis++)
            append(cli, shape, json_integer(tensor->shape.dims[axis]));
        append(cli, tensors,
               json_pack("{s:s, s:o, s:s}", "name", tensor->name, "shape", shape, "dtype", tensor->dtype));
    }
    if (state > 0) cli_print(cli, "%-40s %s values\n", "optim.*", cli_count(cli, state));
    cli_set(cli, "tensors", tensors);
}

void cli_inspect(cli_context *cli) {
    const cli_usage usage = {
        .operands = "MODEL",
        .min_operands = 1,
        .max_operands = 1,
        .about = "MODEL is a checkpoint, a Hugging Face GPT-2 folder, or any safetensors file.",
        .example = "tapegrad inspect model.safetensors.gz",
    };
    if (!cli_parse(cli, &usage)) return;
    const char *path = cli->operands[0];
    struct stat status;
    const bool folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    tg_model *model = folder ? tg_model_load(path, &cli->error) : NULL;
    if (folder)
        path = cli_format(cli, "%s%smodel.safetensors", path, path[strlen(path) - 1] == '/' ? "" : "/");
    tg_checkpoint *file = tg_checkpoint_open(path, &cli->error);
    if (!folder && tg_checkpoint_metadata(file, "model") && tg_checkpoint_metadata(file, "tokenizer"))
        model = tg_model_load(path, &cli->error);

    if (file && (model || tg_checkpoint_verify(file, &cli->error))) {
        show_file(cli, file, path);
        if (model) {
            show_model(cli, tg_model_transformer(model));
            show_tokens(cli, tg_model_tokenizer(model));
            show_run(cli, model);
        } else {
            cli_set(cli, "model", json_null());
            cli_set(cli, "tokens", json_array());
        }
        show_metadata(cli, file);
        show_tensors(cli, file);
    }
    tg_checkpoint_close(file);
    tg_model_free(model);
}
