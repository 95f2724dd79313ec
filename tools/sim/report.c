#include "report.h"

#include "common/format.h"
#include "common/json.h"

static int busiest_rank(const struct sim_result *result)
{
    int busiest = 0;
    for (int rank = 1; rank < result->selection.tree->ranks; rank++)
        if (result->loads[rank].busy > result->loads[busiest].busy * (1 + 1e-9))
            busiest = rank;
    return busiest;
}

/* ---- Text ---- */

static void print_levels(const struct sim_result *result)
{
    static const char format[] = "  %-8s %9s %10s %7s %12s %10s %12s %10s\n";
    printf(format, "level", "groups", "ranks", "rounds", "messages", "sent", "flag reads",
           "shared");
    for (int i = 0; i < result->level_count; i++) {
        const struct sim_level *level = &result->levels[i];
        printf(format, level->name, number_text((uint64_t)level->groups).text,
               number_text((uint64_t)level->ranks).text, number_text(level->rounds).text,
               number_text(level->messages).text, bytes_text(level->message_bytes).text,
               number_text(level->flag_reads).text, bytes_text(level->slot_bytes).text);
    }
}

static void print_run(const struct report *report, const char *title,
                      const struct sim_result *result)
{
    const struct selection *selection = &result->selection;
    int busiest = busiest_rank(result);
    const struct sim_load *load = &result->loads[busiest];
    printf("\n%s: %s in %s, chosen by %s\n", title, algorithm_text(selection).text,
           count_text((uint64_t)result->fragments, "fragment").text,
           rule_text(selection, report->imagined->settings.tuning).text);
    printf("  Proved: %s, no deadlock, no data race\n",
           selection->shape.family == FAMILY_BARRIER ? "nobody leaves before all have entered"
                                                     : "every input counts once and in its place");
    if (result->level_count)
        print_levels(result);
    printf("  Busiest: rank %d works for %s; it sends %s (%s), receives %s (%s),\n"
           "           copies %s and reduces %s\n",
           busiest, time_text(load->busy).text, count_text(load->sends, "message").text,
           bytes_text(load->sent_bytes).text, number_text(load->receives).text,
           bytes_text(load->received_bytes).text, bytes_text(load->copied_bytes).text,
           bytes_text(load->reduced_bytes).text);
    printf("  At most: %s and %s of scratch in a plan, and %s polling one flag\n",
           count_text((uint64_t)result->most_steps, "step").text,
           bytes_text(result->most_scratch).text,
           count_text((uint64_t)result->most_pollers, "rank").text);
    printf("  Modelled time: %s\n", time_text(result->seconds).text);
}

static void print_comparison(const struct sim_result *result, const struct sim_result *flat)
{
    bool faster = result->seconds <= flat->seconds;
    if (result->seconds > 0 && flat->seconds > 0)
        printf("\nIn the model, hierarchical is %.2f times as %s as flat.\n",
               faster ? flat->seconds / result->seconds : result->seconds / flat->seconds,
               faster ? "fast" : "slow");
}

static const char *title_of(const struct report *report)
{
    return text_same(report->imagined->settings.team.levels, "flat") ? "Flat" : "Hierarchical";
}

void report_text(const struct report *report)
{
    query_print_call(&report->options->query, stdout);
    printf(", on %s in %s\n", count_text((uint64_t)report->imagined->job.ranks, "rank").text,
           count_text((uint64_t)report->nodes, "node").text);
    print_run(report, title_of(report), report->result);
    if (report->flat) {
        print_run(report, "Flat", report->flat);
        print_comparison(report->result, report->flat);
    } else {
        printf("\n");
        if (report->why_no_flat)
            printf("Not compared with flat: %s.\n", report->why_no_flat);
    }
    printf("Model:");
    for (size_t i = 0; i < parameter_count; i++) {
        double value = parameter_value(&parameters[i], &report->options->model);
        printf("%s %s %s%s",
               i == 0  ? ""
               : i % 4 ? ","
                       : ",\n      ",
               parameters[i].name,
               parameters[i].is_bandwidth ? bytes_text((uint64_t)(value + 0.5)).text
                                          : time_text(value).text,
               parameters[i].is_bandwidth ? "/s" : "");
    }
    printf("\n");
}

/* ---- JSON ---- */

static void write_levels(struct json *json, const struct sim_result *result)
{
    json_array(json, "levels");
    for (int i = 0; i < result->level_count; i++) {
        const struct sim_level *level = &result->levels[i];
        json_object(json, NULL);
        json_string(json, "name", level->name);
        json_count(json, "groups", (uint64_t)level->groups);
        json_count(json, "ranks", (uint64_t)level->ranks);
        json_count(json, "rounds", level->rounds);
        json_count(json, "messages", level->messages);
        json_count(json, "sent_bytes", level->message_bytes);
        json_count(json, "flag_reads", level->flag_reads);
        json_count(json, "shared_bytes", level->slot_bytes);
        json_end(json);
    }
    json_end(json);
}

static void write_busiest(struct json *json, const struct sim_result *result)
{
    int busiest = busiest_rank(result);
    const struct sim_load *load = &result->loads[busiest];
    json_object(json, "busiest");
    json_count(json, "rank", (uint64_t)busiest);
    json_real(json, "seconds", load->busy);
    json_count(json, "sends", load->sends);
    json_count(json, "sent_bytes", load->sent_bytes);
    json_count(json, "receives", load->receives);
    json_count(json, "received_bytes", load->received_bytes);
    json_count(json, "copied_bytes", load->copied_bytes);
    json_count(json, "reduced_bytes", load->reduced_bytes);
    json_end(json);
}

static void write_run(struct json *json, const char *key, const struct report *report,
                      const struct sim_result *result)
{
    json_object(json, key);
    json_string(json, "algorithm", algorithm_text(&result->selection).text);
    json_string(json, "chosen_by",
                rule_text(&result->selection, report->imagined->settings.tuning).text);
    json_count(json, "fragments", (uint64_t)result->fragments);
    json_bool(json, "proved", true);
    write_levels(json, result);
    write_busiest(json, result);
    json_count(json, "most_steps", (uint64_t)result->most_steps);
    json_count(json, "most_scratch_bytes", result->most_scratch);
    json_count(json, "most_pollers", (uint64_t)result->most_pollers);
    json_real(json, "modelled_seconds", result->seconds);
    json_end(json);
}

void report_json(const struct report *report)
{
    struct json json = {.stream = stdout};
    json_object(&json, NULL);
    json_count(&json, "format", 1);
    json_string(&json, "version", strata_version());
    json_string(&json, "collective", strata_collective_name(report->options->query.collective));
    json_count(&json, "bytes", report->result->selection.shape.bytes);
    json_count(&json, "ranks", (uint64_t)report->imagined->job.ranks);
    json_count(&json, "nodes", (uint64_t)report->nodes);
    json_object(&json, "model");
    for (size_t i = 0; i < parameter_count; i++)
        json_real(&json, parameters[i].json_key,
                  parameter_value(&parameters[i], &report->options->model));
    json_end(&json);
    write_run(&json, "run", report, report->result);
    if (report->flat)
        write_run(&json, "flat", report, report->flat);
    else
        json_string(&json, "flat", NULL);
    json_end(&json);
}
