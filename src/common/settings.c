#include "common/settings.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct setting_info setting_table[SETTING_COUNT] = {
#define SETTING_ROW(id, flag, argument, help) {"BSGUARD_" #id, flag, argument, help},
    SETTINGS(SETTING_ROW)
#undef SETTING_ROW
};

/* The position of `text` among comma-separated words, or -1. */
static int find_word(struct span text, const char *words)
{
    struct span rest = span_of(words);
    for (int index = 0; rest.start; index++)
        if (text_distance(text, span_split(&rest, ',')) == 0)
            return index;
    return -1;
}

static int parse_signal(struct span text, int *number, struct error *error)
{
    static const int numbers[] = {SIGUSR1, SIGUSR2, SIGHUP,  SIGINT, SIGQUIT,
                                  SIGTERM, SIGALRM, SIGXCPU, SIGURG, SIGWINCH};
    struct span name = text;
    if (name.length > 3 && span_equals_any_case((struct span){name.start, 3}, "SIG"))
        name = (struct span){name.start + 3, name.length - 3};
    int index = find_word(name, "USR1,USR2,HUP,INT,QUIT,TERM,ALRM,XCPU,URG,WINCH");
    uint64_t value = 0;
    if (index >= 0)
        value = (uint64_t)numbers[index];
    else if (!span_to_u64(name, &value) || !value || value >= NSIG || value == SIGKILL ||
             value == SIGSTOP)
        return error_set(error, "'%.*s' is not a signal that a program can handle; try USR1",
                         SPAN_ARGS(text));
    *number = (int)value;
    return 0;
}

static int choose(struct span text, const char *words, const char *advice, struct error *error)
{
    int index = find_word(text, words);
    return index >= 0 ? index
                      : error_set(error, "'%.*s' is not known; use %s", SPAN_ARGS(text), advice);
}

static int parse_value(struct settings *settings, enum setting id, struct span text,
                       struct error *error)
{
    int choice = 0;
    switch (id) {
    case SETTING_LIMIT:
        return limit_parse(text, &settings->limit, error);
    case SETTING_JOB:
    case SETTING_GROUP:
        return place_check_name(text, error);
    case SETTING_OVERHEAD:
        settings->overhead_fixed = !span_equals_any_case(text, "auto");
        return settings->overhead_fixed
                   ? size_parse(text, SIZE_ZERO_OK, &settings->overhead_bytes, error)
                   : 0;
    case SETTING_MANAGED:
        choice = choose(text, "charge,ignore", "charge or ignore", error);
        settings->ignore_managed = choice == 1;
        break;
    case SETTING_WARN:
        return amount_parse(text, SIZE_NONZERO, &settings->warn, error);
    case SETTING_WARN_SIGNAL:
        return parse_signal(text, &settings->warn_signal, error);
    case SETTING_RESERVE:
        choice = choose(text, "0,1,false,true,no,yes,off,on", "1 or 0", error);
        settings->reserve = choice % 2 == 1;
        break;
    case SETTING_LOG_LEVEL:
        choice = choose(text, "quiet,summary,debug", "quiet, summary or debug", error);
        settings->log_level = choice < 0 ? LOG_SUMMARY : LOG_QUIET + choice;
        break;
    default:
        break;
    }
    return choice < 0 ? -1 : 0;
}

int settings_set(struct settings *settings, enum setting id, const char *value, struct error *error)
{
    struct span text = {value, strnlen(value, SETTING_MAX_BYTES + 1)};
    if (text.length > SETTING_MAX_BYTES)
        return error_set(error, "the value is longer than %d bytes", SETTING_MAX_BYTES);
    text = span_trim(text);
    if (!text.length)
        return error_set(error, "the value is empty");
    settings->text[id] = text;
    return parse_value(settings, id, text, error);
}

int settings_read_environment(struct settings *settings, struct error *error)
{
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        const char *value = secure_getenv(setting_table[id].variable);
        if (settings->text[id].length || !value || !span_trim(span_of(value)).length)
            continue;
        if (settings_set(settings, id, value, error))
            return error_prefix(error, "%s=%.*s", setting_table[id].variable,
                                SPAN_ARGS(span_trim(span_of(value))));
    }
    return 0;
}

int settings_check(const struct settings *settings, struct error *error)
{
    if (settings->warn_signal && !amount_is_set(settings->warn))
        return error_set(error,
                         "BSGUARD_WARN_SIGNAL=%.*s would never be sent; also set a level with "
                         "BSGUARD_WARN (--warn), such as 90%%",
                         SPAN_ARGS(settings->text[SETTING_WARN_SIGNAL]));
    if (settings->reserve && !limit_is_set(&settings->limit))
        return error_set(error,
                         "BSGUARD_RESERVE=1 has nothing to hold; also set BSGUARD_LIMIT (--limit)");
    return 0;
}

void settings_warn_unknown(void (*warn)(const char *format, ...))
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, "BSGUARD_", 8) != 0)
            continue;
        struct span value = span_of(*entry), name = span_split(&value, '=');
        const char *nearest = NULL;
        size_t least = SIZE_MAX;
        bool known = false;
        for (const struct setting_info *row = setting_table; row < setting_table + SETTING_COUNT;
             row++) {
            size_t distance = text_distance(name, span_of(row->variable));
            known |= span_equals(name, row->variable);
            if (row->flag && distance < least)
                nearest = row->variable, least = distance;
        }
        if (!known && value.length)
            warn("%.*s is not a setting and is ignored; did you mean %s?", SPAN_ARGS(name),
                 nearest);
    }
}
