/* The option parser, and the help that the same tables give. */
#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TABLES = 2, MAX_THREADS = 1024, HELP_INDENT = 24, HELP_WIDTH = 80 };

/* The index-th of "a|b|c" and its length, or NULL. */
static const char *choice_at(const char *words, int index, int *length) {
    for (; words && index > 0; index--) {
        words = strchr(words, '|');
        if (words) words++;
    }
    if (!words || index < 0) return NULL;
    *length = (int)strcspn(words, "|");
    return words;
}

static const char *default_of(cli_context *cli, const cli_option *option) {
    int length = 0;
    const char *word = option->choice ? choice_at(option->value, *option->choice, &length) : NULL;
    if (option->fallback) return option->fallback;
    if (word) return cli_format(cli, "%.*s", length, word);
    if (option->integer) return cli_format(cli, "%" PRId64, *option->integer);
    if (option->real) return cli_format(cli, "%g", *option->real);
    if (option->text && *option->text) return cli_quote(cli, *option->text);
    return option->flag ? "off" : "none";
}

static const char *describe(cli_context *cli, const cli_option *option) {
    const char *text = cli_format(cli, "  %s%s%s %s", option->alias ? option->alias : "",
                                  option->alias ? ", " : "", option->name, option->flag ? "" : option->value);
    const char *words = cli_format(cli, "%s (default: %s)", option->help, default_of(cli, option));
    if (strlen(text) < HELP_INDENT)
        text = cli_format(cli, "%-*s", HELP_INDENT, text);
    else
        text = cli_format(cli, "%s\n%*s", text, HELP_INDENT, "");
    while (strlen(words) > HELP_WIDTH - HELP_INDENT) {
        int cut = HELP_WIDTH - HELP_INDENT;
        while (cut > 0 && words[cut] != ' ') cut--;
        if (cut == 0) break;
        text = cli_format(cli, "%s%.*s\n%*s", text, cut, words, HELP_INDENT, "");
        words += cut + 1;
    }
    return cli_format(cli, "%s%s\n", text, words);
}

static const char *help_text(cli_context *cli, const cli_usage *usage, const cli_option *const *tables) {
    const char *text =
        cli_format(cli, "%s.\n\nUsage: tapegrad %s %s%s[OPTIONS]\n\n", cli->command->summary,
                   cli->command->name, usage->operands ? usage->operands : "", usage->operands ? " " : "");
    if (usage->about) text = cli_format(cli, "%s%s\n\n", text, usage->about);
    text = cli_format(cli, "%sOptions:\n", text);
    for (int t = 0; t < TABLES; t++)
        for (const cli_option *option = tables[t]; option && option->name; option++)
            text = cli_format(cli, "%s%s", text, describe(cli, option));
    return usage->example ? cli_format(cli, "%s\nExample:\n  %s\n", text, usage->example) : text;
}

static bool in_range(const cli_option *option, double value) {
    const bool high_enough = option->above_min ? value > option->min : value >= option->min;
    const bool low_enough = option->below_max ? value < option->max : value <= option->max;
    return isfinite(value) && high_enough && (low_enough || option->max == 0);
}

static void read_number(cli_context *cli, const cli_option *option, const char *text) {
    char *end = NULL;
    errno = 0;
    if (option->integer)
        *option->integer = strtoll(text, &end, 10);
    else
        *option->real = strtod(text, &end);
    const double value = option->integer ? (double)*option->integer : *option->real;
    const bool overflow = option->integer && errno == ERANGE;
    if (end != text && !*end && !isspace((unsigned char)*text) && !overflow && in_range(option, value))
        return;
    const char *range = cli_format(cli, "%s %.15g", option->above_min ? "above" : "at least", option->min);
    if (option->max != 0)
        range =
            cli_format(cli, "%s and %s %.15g", range, option->below_max ? "below" : "at most", option->max);
    else if (overflow)
        range = cli_format(cli, "%s and below 2^63", range);
    cli_usage_error(cli, "%s takes a %s number, %s; got '%s'", option->name,
                    option->integer ? "whole" : "finite", range, text);
}

static void read_choice(cli_context *cli, const cli_option *option, const char *text) {
    int length = 0;
    const char *word = NULL;
    for (int i = 0; (word = choice_at(option->value, i, &length)); i++) {
        if (strncmp(word, text, length) != 0 || text[length]) continue;
        *option->choice = i;
        return;
    }
    cli_usage_error(cli, "%s takes one of %s; got '%s'", option->name, option->value, text);
}

static const cli_option *find(const cli_option *const *tables, const char *word, size_t length) {
    for (int t = 0; t < TABLES; t++)
        for (const cli_option *option = tables[t]; option && option->name; option++)
            if ((strncmp(option->name, word, length) == 0 && !option->name[length]) ||
                (option->alias && strncmp(option->alias, word, length) == 0 && !option->alias[length]))
                return option;
    return NULL;
}

/* Reads the option at words[0]. Returns how many words it took. */
static int read_option(cli_context *cli, const cli_option *const *tables, char **words) {
    const size_t length = strcspn(words[0], "=");
    const char *attached = words[0][length] ? words[0] + length + 1 : NULL;
    const cli_option *option = find(tables, words[0], length);
    if (!option) {
        cli_usage_error(cli, "unknown option '%.*s'", (int)length, words[0]);
        return 1;
    }
    cli->given[cli->given_count++] = option->name;
    if (option->flag) {
        if (attached) cli_usage_error(cli, "%s takes no value", option->name);
        *option->flag = true;
        return 1;
    }
    /* In `-o --json` the file was forgotten. `--prompt=--json` says that such a value is meant. */
    if (!attached && (!words[1] || find(tables, words[1], strcspn(words[1], "=")))) {
        cli_usage_error(cli, "%s needs a value: %s", option->name, option->value);
        return 1;
    }
    const char *text = attached ? attached : words[1];
    if (option->text)
        *option->text = text;
    else if (option->choice)
        read_choice(cli, option, text);
    else
        read_number(cli, option, text);
    return attached ? 1 : 2;
}

bool cli_given(const cli_context *cli, const char *name) {
    for (int i = 0; i < cli->given_count; i++)
        if (strcmp(cli->given[i], name) == 0) return true;
    return false;
}

/* Reads on after an error, so that a later --json still counts. Returns whether help was asked for. */
static bool read_words(cli_context *cli, const cli_option *const *tables) {
    bool help = false;
    bool only_operands = false;
    for (char **word = cli->argv + 2; *word;) {
        int taken = 1;
        if (only_operands || (*word)[0] != '-' || !(*word)[1])
            cli->operands[cli->operand_count++] = *word;
        else if (strcmp(*word, "--") == 0)
            only_operands = true;
        else if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0)
            help = true;
        else
            taken = read_option(cli, tables, word);
        word += taken;
    }
    return help;
}

bool cli_parse(cli_context *cli, const cli_usage *usage) {
    int64_t threads = 0;
    const cli_option common[] = {
        {"--seed", "N", "fixes all randomness", .integer = &cli->seed},
        {"--threads", "N", "threads to use; results do not depend on it",
         "OMP_NUM_THREADS, or the CPUs available", .integer = &threads, .min = 1, .max = MAX_THREADS},
        {"--json", NULL, "print one JSON object on stdout", .flag = &cli->json},
        {"--force", NULL, "replace files that exist", .flag = &cli->force},
        {0},
    };
    const cli_option *const tables[TABLES] = {usage->options, common};
    const char *help = help_text(cli, usage, tables); /* now, while the destinations hold the defaults */
    if (read_words(cli, tables) && !tg_failed(&cli->error)) {
        cli_print(cli, "%s", help);
        cli_set(cli, "help", json_string(help));
        return false;
    }
    if (cli->operand_count < usage->min_operands) cli_usage_error(cli, "expected %s", usage->operands);
    if (cli->operand_count > usage->max_operands)
        cli_usage_error(cli, "unexpected argument '%s'", cli->operands[usage->max_operands]);
    if (!threads && tg_threads() > MAX_THREADS)
        cli_usage_error(cli, "OMP_NUM_THREADS asks for %d threads, and the most is %d", tg_threads(),
                        MAX_THREADS);
    if (!tg_isa())
        tg_error_set(&cli->error, TG_INVALID, "TAPEGRAD_ISA=%s cannot run here; the best that can is %s",
                     getenv("TAPEGRAD_ISA"), tg_supported_isa(0));
    if (tg_failed(&cli->error)) return false;
    if (threads) { /* the variable is what lifts the cap of a CPU quota */
        (void)setenv("OMP_NUM_THREADS", cli_format(cli, "%" PRId64, threads), 1);
        tg_set_threads((int)threads);
    }
    return true;
}
