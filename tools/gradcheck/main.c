/* tapegrad-gradcheck: the float64 program that `tapegrad gradcheck` hands its command line to. */
#include "../cli/commands.h"
#include "cases.h"

#include <limits.h>
#include <string.h>

/* Each op's name once, in lines that fit a terminal. */
static const char *op_names(cli_context *cli) {
    const char *names = "", *last = "";
    size_t column = 0;
    for (int i = 0; gradcheck_case_label(i).op; i++) {
        const char *op = gradcheck_case_label(i).op;
        if (strcmp(op, last) == 0) continue;
        const bool wrap = column == 0 || column + strlen(op) > 76;
        names = cli_format(cli, "%s%s%s", names, wrap ? "\n  " : " ", op);
        column = (wrap ? 2 : column + 1) + strlen(op);
        last = op;
    }
    return names;
}

static bool ops_exist(cli_context *cli) {
    for (int i = 0; i < cli->operand_count; i++) {
        int row = 0;
        while (gradcheck_case_label(row).op && strcmp(gradcheck_case_label(row).op, cli->operands[i]) != 0)
            row++;
        if (!gradcheck_case_label(row).op)
            return cli_usage_error(cli, "'%s' is not an op with a gradient; --help lists them",
                                   cli->operands[i]);
    }
    return true;
}

static bool selected(const cli_context *cli, const char *op) {
    for (int i = 0; i < cli->operand_count; i++)
        if (strcmp(cli->operands[i], op) == 0) return true;
    return cli->operand_count == 0;
}

static void show(cli_context *cli, gradcheck_label label, const tg_gradcheck_report *report, json_t *checks) {
    const char *name = *label.variant ? cli_format(cli, "%s (%s)", label.op, label.variant) : label.op;
    cli_print(cli, "%-28s %-11s %6lld %7lld %9.1e\n", name, tg_verdict_name(report->verdict),
              (long long)report->checked, (long long)report->corners, report->gap);
    if (report->verdict != TG_VERDICT_PASS) cli_print(cli, "%s\n", report->message);
    json_t *check =
        json_pack("{ss ss ss sI sI so ss}", "name", name, "op", label.op, "verdict",
                  tg_verdict_name(report->verdict), "slopes", (json_int_t)report->checked, "corners",
                  (json_int_t)report->corners, "gap", cli_json_real(report->gap), "message", report->message);
    if (json_array_append_new(checks, check) != 0) tg_error_set(&cli->error, TG_NO_MEMORY, "out of memory");
}

static void check_ops(cli_context *cli) {
    const cli_usage usage = {
        .operands = "[OP...]",
        .max_operands = INT_MAX,
        .about = cli_format(
            cli, "It works in float64, on sizes and values drawn from --seed. With no OP it checks all of:%s",
            op_names(cli)),
        .options = (const cli_option[]){{0}},
        .example = "tapegrad gradcheck matmul attention",
    };
    if (!cli_parse(cli, &usage) || !ops_exist(cli)) return;

    const double start = tg_seconds();
    int verdicts[3] = {0};
    json_t *checks = json_array();
    cli_print(cli, "%-28s %-11s %6s %7s %9s\n", "op", "verdict", "slopes", "corners", "worst gap");
    for (int i = 0; gradcheck_case_label(i).op && !tg_failed(&cli->error); i++) {
        if (!selected(cli, gradcheck_case_label(i).op)) continue;
        const tg_gradcheck_report report = gradcheck_case_run(i, cli->seed, &cli->error);
        verdicts[report.verdict]++;
        show(cli, gradcheck_case_label(i), &report, checks);
    }
    const int passed = verdicts[TG_VERDICT_PASS], failed = verdicts[TG_VERDICT_FAIL],
              undecided = verdicts[TG_VERDICT_CANNOT_TELL];
    cli_print(cli, "\n%d passed, %d failed, %d undecided, in %.2f s (float64, %s)\n", passed, failed,
              undecided, tg_seconds() - start, tg_isa());
    cli_set(cli, "passed", json_integer(passed));
    cli_set(cli, "failed", json_integer(failed));
    cli_set(cli, "undecided", json_integer(undecided));
    cli_set(cli, "checks", checks);
    if (failed > 0) tg_error_set(&cli->error, TG_INVALID, "%d of the checks failed", failed);
}

int main(int argc, char **argv) {
    static const cli_command commands[] = {{"gradcheck", check_ops, CLI_GRADCHECK_SUMMARY}, {0}};
    return cli_run(argc, argv, commands);
}
