/* Words what the smallest size needs. */
#include "cli/base/memory.h"
#include "cli/finder/results/results.h"

bool results_need_has_uses(const struct need *need)
{
    bool has_any = false;
    for (enum use use = 0; use < USE_COUNT; use++)
        has_any |= need->uses.bytes[use] > 0;
    return has_any;
}

static char *measure_text(const struct need *need)
{
    struct xtext text;
    FILE *out = xtext_open(&text);
    fprintf(out, "On a larger simulated card it took %s", size_text(need->bytes).text);
    const char *joint = ":";
    for (enum use use = 0; use < USE_COUNT; use++) {
        if (!need->uses.bytes[use])
            continue;
        fprintf(out, "%s %s %s", joint, use_names[use], size_text(need->uses.bytes[use]).text);
        joint = ",";
    }
    fputc('.', out);
    return xtext_close(&text);
}

static char *cards_text(const char *heading, char *const *names)
{
    struct xtext text;
    fputs(heading, xtext_open(&text));
    for (; *names; names++)
        fprintf(text.stream, " %s%c", *names, names[1] ? ',' : '.');
    return xtext_close(&text);
}

struct need_lines results_need_lines(const struct need *need)
{
    struct need_lines lines = {0};
    char **next = lines.text;
    if (need->bytes)
        *next++ = measure_text(need);
    else if (need->least_bytes)
        *next++ = xasprintf("It needs at least %s, which is what it had asked for when it failed.",
                            size_text(need->least_bytes).text);
    if (need->cards && *need->cards)
        *next++ = cards_text("Cards that hold that with the same headroom (predicted, not run):",
                             need->cards);
    else if (need->cards)
        *next++ = xstrdup("No card in the table holds that; bsguard estimate shows what sharding "
                          "and quantised weights save.");
    else if (need->bytes)
        *next++ = xstrdup("It did not fail for the card's size alone, so no other card is named.");
    if (need->cards && *need->tight_cards)
        *next++ = cards_text("These may, if PyTorch's cache can shrink:", need->tight_cards);
    if (!need->bytes && need->log)
        *next++ = xasprintf("A larger simulated card did not show the whole need: %s; see %s",
                            need->why_unknown.message, need->log);
    if (need->sim_command)
        *next++ = xasprintf("To measure the whole need, and list the cards that hold it: %s",
                            need->sim_command);
    lines.count = (size_t)(next - lines.text);
    return lines;
}
