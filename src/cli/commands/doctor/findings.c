#include "cli/commands/doctor/findings.h"

#include "cli/base/output.h"

#include <stdarg.h>
#include <stdlib.h>

/* The text can come from a file being examined, so control characters stay off the terminal. */
__attribute__((format(printf, 3, 0))) static json_t *show(const char *status, const char *topic,
                                                          const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        output_die("no memory is left on the host");
    json_t *kept = text_json(text);
    if (output_wants_text()) {
        printf("%-8s %-10s ", status, topic);
        text_write(stdout, text, text_on_one_line);
        putchar('\n');
    }
    fflush(stdout);
    free(text);
    return kept;
}

void findings_add(struct findings *findings, enum health health, const char *topic,
                  const char *format, ...)
{
    static const char *const names[] = {"ok", "warning", "problem"};
    va_list arguments;
    va_start(arguments, format);
    json_t *text = show(names[health], topic, format, arguments);
    va_end(arguments);
    findings->problems += health == HEALTH_PROBLEM;
    json_array_append_new(findings->list, json_pack("{ss ss so sn}", "topic", topic, "status",
                                                    names[health], "text", text, "advice"));
}

void findings_advise(struct findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *text = show("", "        ->", format, arguments);
    va_end(arguments);
    json_t *last = json_array_get(findings->list, json_array_size(findings->list) - 1);
    json_object_set_new(last, "advice", text);
}
