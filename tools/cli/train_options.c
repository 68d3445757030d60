/* The command line of train. */
#include "train.h"

#include <string.h>

#define BY_DATA "from the data"

static void read_task(cli_context *cli, tg_dataset_options *data) {
    if (cli->operand_count == 0) return;
    const char *names = "";
    for (int i = 0; tg_task_name(i); i++) {
        if (strcmp(tg_task_name(i), cli->operands[0]) == 0) data->task = tg_task_name(i);
        names = cli_format(cli, "%s%s%s", names, i ? ", " : "", tg_task_name(i));
    }
    if (!data->task)
        cli_usage_error(cli,
                        "unknown task '%s'; the tasks are %s, and a file follows --text, --lines or --pairs",
                        cli->operands[0], names);
}

/* `paths` is by tg_format. */
static void read_source(cli_context *cli, const char *const *paths, train_request *request) {
    tg_dataset_options *data = &request->data;
    read_task(cli, data);
    for (tg_format format = TG_FORMAT_TEXT; format <= TG_FORMAT_PAIRS; format++) {
        if (!paths[format]) continue;
        if (data->path || data->task)
            cli_usage_error(cli, "--%s cannot go with %s%s: a run has one source of data",
                            tg_format_name(format), data->task ? "" : "--",
                            data->task ? data->task : tg_format_name(data->format));
        data->format = format;
        data->path = paths[format];
    }
    const bool inherited = request->init || request->resume;
    if (request->init && request->resume) cli_usage_error(cli, "--init cannot go with --resume");
    if (data->path && data->length) cli_usage_error(cli, "--length is for tasks; a model's is --context");
    static const char *const for_files[] = {"--val", "--tokens", "--output-tokens"};
    for (int i = 0; i < 3; i++)
        if (cli_given(cli, for_files[i]) && !data->path && (data->task || !inherited))
            cli_usage_error(cli, "%s is for --text, --lines or --pairs, not for a task", for_files[i]);
    if (data->kinds[TG_OUTPUT] && data->path && data->format != TG_FORMAT_PAIRS)
        cli_usage_error(cli, "--output-tokens is for --pairs");
}

bool train_parse(cli_context *cli, train_request *request) {
    *request = (train_request){.settings = tg_run_defaults(), .stop_after = TG_MAX_STEPS, .save_every = 10};
    tg_run_settings *s = &request->settings;
    const char *paths[TG_FORMAT_PAIRS + 1] = {0};
    int kinds[2] = {-1, -1};
    int64_t length = 0;
    const cli_option options[] = {
        {"--text", "FILE", "running text; the last 10% is held out", .text = &paths[TG_FORMAT_TEXT]},
        {"--lines", "FILE", "one example a line", .text = &paths[TG_FORMAT_LINES]},
        {"--pairs", "FILE", "one input and output a line, with a tab between or as CSV",
         .text = &paths[TG_FORMAT_PAIRS]},
        {"--val", "FILE", "the held-out data", "a part of the training file",
         .text = &request->data.val_path},
        {"--tokens", "chars|words", "what a token is", "chars", .choice = &kinds[TG_INPUT]},
        {"--output-tokens", "chars|words", "the same for the outputs of pairs", "as --tokens",
         .choice = &kinds[TG_OUTPUT]},
        {"--length", "N", "a task's size", "the task's own", .integer = &length, .min = 1,
         .max = TG_MAX_TASK_LENGTH},
        {"--preset", "quick|standard|nanogpt", "how the settings below are chosen", "standard",
         .choice = &s->preset},
        {"--layers", "N", "transformer blocks", BY_DATA, .integer = &s->layers, .min = 1,
         .max = TG_MAX_LAYERS},
        {"--heads", "N", "attention heads; they divide the width", "from the width", .integer = &s->heads,
         .min = 1, .max = TG_MAX_WIDTH},
        {"--width", "N", "size of a token's vector", BY_DATA, .integer = &s->width, .min = 1,
         .max = TG_MAX_WIDTH},
        {"--context", "N", "tokens that the model reads", "32 to 96 for text, else the longest example",
         .integer = &s->context, .min = 1, .max = TG_MAX_CONTEXT},
        {"--positions", "none|learned|sinusoidal|rope|alibi", "how the model tells where a token is",
         "learned; rope for text under --preset quick", .choice = &s->positions},
        {"--dropout", "RATE", "share of activations dropped", "0, unless the data is read many times",
         .real = &s->dropout, .max = 1, .below_max = true},
        {"--steps", "N", "updates to make; 0 saves the initial weights", BY_DATA, .integer = &s->steps,
         .max = TG_MAX_STEPS},
        {"--batch", "N", "sequences in a step", BY_DATA, .integer = &s->batch, .min = 1, .max = TG_MAX_BATCH},
        {"--optimizer", "adamw|sgd|muon", "the update rule", "muon; adamw for modadd and pretrained models",
         .choice = &s->optimizer},
        {"--lr", "RATE", "the peak learning rate", "from the optimizer and the width", .real = &s->lr},
        {"--warmup", "N", "steps over which the rate rises",
         "3% of the steps for a new model under muon, else 10%", .integer = &s->warmup, .max = TG_MAX_STEPS},
        {"--weight-decay", "X", "pull of the weights toward zero", BY_DATA, .real = &s->weight_decay},
        {"--clip", "NORM", "greatest norm of the gradient; 0 is off", "1", .real = &s->clip},
        {"--output", "FILE", "the checkpoint", "an unused name in this folder", "-o",
         .text = &request->output},
        {"--init", "MODEL", "start a new run from this checkpoint or GPT-2 folder", .text = &request->init},
        {"--resume", "FILE", "go on with the run in this checkpoint, and update it unless -o is given",
         .text = &request->resume},
        {"--stop-after", "N", "save and stop at step N of --steps", "the last step",
         .integer = &request->stop_after},
        {"--save-every", "S", "seconds between saves", "10, or longer if saves are slow",
         .real = &request->save_every},
        {"--log", "FILE", "write the history as CSV", .text = &request->log},
        {0},
    };
    const cli_usage usage = {
        .operands = "[TASK]",
        .max_operands = 1,
        .about = "TASK is reverse (the default), sort, add or modadd. Ctrl-C saves the run, and\n"
                 "--resume goes on with it. To train a finished run for longer, use --init.",
        .options = options,
        .example = "tapegrad train --text book.txt --preset quick -o book.safetensors.gz",
    };
    if (!cli_parse(cli, &usage)) return false;
    if (cli_given(cli, "--seed")) s->seed = cli->seed;
    for (int side = TG_INPUT; side <= TG_OUTPUT; side++)
        request->data.kinds[side] = (tg_token_kind)(TG_TOKENS_CHARS + kinds[side]);
    request->data.length = (int)length;
    read_source(cli, paths, request);
    return !tg_failed(&cli->error);
}

/* How many words to leave out, if `word` is an option that cannot change the result. */
static int incidental_words(const char *word) {
    static const char *const names[] = {"-o",           "--output",     "--log",
                                        "--stop-after", "--save-every", "--threads"};
    if (strcmp(word, "--json") == 0 || strcmp(word, "--force") == 0) return 1;
    const size_t length = strcspn(word, "=");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strncmp(word, names[i], length) == 0 && !names[i][length]) return word[length] ? 1 : 2;
    return 0;
}

const char *train_reproducing_command(cli_context *cli) {
    const char *command = "tapegrad train";
    for (char **word = cli->argv + 2; *word;) {
        const int skipped = incidental_words(*word);
        if (!skipped) command = cli_format(cli, "%s %s", command, cli_quote(cli, *word));
        word += skipped ? skipped : 1;
    }
    return cli_given(cli, "--seed") ? command : cli_format(cli, "%s --seed %d", command, (int)cli->seed);
}
