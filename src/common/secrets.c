#include "common/secrets.h"

#include "common/sys.h"

#include <string.h>
#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_LETTERS LETTERS "0123456789_-."
#define QUOTES "'\""

enum {
    SHORTEST_SHAPE = 20,
    SHORTEST_VARIABLE = 8,
    LONGEST_COUNT = 7
};

static bool is_in(const char *set, char letter)
{
    return letter && strchr(set, letter);
}

/* `words` has a space after each. `*name` loses the one that it ends with, and what joins that. */
static bool drop_ending(struct span *name, const char *words, bool must_stand_alone)
{
    for (size_t length; (length = strcspn(words, " ")); words += length + 1) {
        const char *end = name->start + name->length - length;
        if (length > name->length || strncasecmp(end, words, length) != 0)
            continue;
        bool is_camel = *end <= 'Z' && end > name->start && end[-1] >= 'a';
        if (must_stand_alone && end > name->start && is_in(LETTERS, end[-1]) && !is_camel)
            continue;
        name->length -= length + (end > name->start && is_in("_-.", end[-1]));
        return true;
    }
    return false;
}

bool secrets_is_name(struct span name)
{
    /* What a model's tokens and a record's keys are called. */
    static const char plain[] =
        "pad eos bos unk mask sep cls eot start end stop special image video audio class instance "
        "placeholder initializer max min num per text label input output target prompt response "
        "caption column field data metric monitor sort group split model weight cache ";
    if (drop_ending(
            &name, "password passwd passphrase secret apikey credential credentials authorization ",
            false) ||
        drop_ending(&name, "pwd pass auth sig signature cookie ", true))
        return true;
    if (!drop_ending(&name, "token ", false) &&
        !drop_ending(&name, "key key_id key-id accesskey secretkey privatekey ", true))
        return false;
    return !drop_ending(&name, plain, true);
}

/* A switch, a count, another flag or a placeholder. */
static bool is_harmless(struct span value, struct span name)
{
    bool is_count =
        value.length <= LONGEST_COUNT && strspn(value.start, "0123456789") >= value.length;
    return !value.length || span_equals_any_case(value, "true") ||
           span_equals_any_case(value, "false") || span_equals_any_case(value, "none") ||
           (is_count && drop_ending(&name, "token key pass sig ", false)) ||
           strncmp(value.start, "--", 2) == 0 || *value.start == '$' ||
           (*value.start == '{' && strspn(value.start + 1, NAME_LETTERS) == value.length - 2);
}

/* Returns the end of the mask. */
static char *mask(char *start, size_t length, secrets_listener *on_found)
{
    if (on_found)
        on_found((struct span){start, length});
    size_t kept = length < strlen(SECRETS_MASK) ? length : strlen(SECRETS_MASK);
    memset(start, *SECRETS_MASK, kept);
    memmove(start + kept, start + length, strlen(start + length) + 1);
    return start + kept;
}

static bool has_shape(struct span word)
{
    static const char *const starts[] = {
        "hf_",   "sk-",  "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-",
        "xoxp-", "AKIA", "ASIA", "AIza", "eyJ",  "wandb_v1_",   "nvapi-", "dapi"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        if (strncmp(word.start, starts[i], strlen(starts[i])) != 0)
            continue;
        /* A name such as hf_model_name_or_path has no long run of letters. */
        for (size_t at = 0, run; at < word.length; at += run + 1)
            if ((run = strspn(word.start + at, LETTERS "0123456789")) >= SHORTEST_SHAPE)
                return true;
    }
    return false;
}

/* What follows a name in NAME=VALUE, "NAME": "VALUE", --NAME VALUE or Bearer VALUE. */
static struct span value_after(struct span name, bool needs_sign)
{
    const char *at = name.start + name.length;
    at += is_in(QUOTES, *at);
    bool has_sign = is_in("=:", *at);
    if (!has_sign && (needs_sign || *at != ' '))
        return (struct span){at, 0};
    at += has_sign;
    at += has_sign && at[-1] == '=' ? 0 : strspn(at, " ");
    char quote[2] = "";
    if (is_in(QUOTES, *at))
        *quote = *at++;
    if (!strncasecmp(at, "Bearer ", 7) || !strncasecmp(at, "Basic ", 6))
        at = strchr(at, ' ') + 1;
    return (struct span){at, strcspn(at, *quote ? quote : QUOTES " \t\n&;")};
}

/* The password in ://USER:PASSWORD@HOST, or a token in the user's place. */
static struct span password_in(const char *host)
{
    const char *end = memrchr(host, '@', strcspn(host, "/ " QUOTES));
    const char *colon = end ? memchr(host, ':', (size_t)(end - host)) : NULL;
    const char *start = colon ? colon + 1 : host;
    return (struct span){
        start, colon || (end && end - host >= SHORTEST_SHAPE) ? (size_t)(end - start) : 0};
}

void secrets_hide(char *text, secrets_listener *on_found)
{
    while (*text) {
        struct span word = {text, strspn(text, NAME_LETTERS)}, secret = {text, 0};
        bool is_bearer = span_equals_any_case(word, "bearer");
        if (strncmp(text, "://", 3) == 0)
            secret = password_in(text + 3);
        else if (has_shape(word))
            secret = word;
        else if (is_bearer || secrets_is_name(word))
            secret = value_after(word, !is_bearer && *text != '-');
        if (is_harmless(secret, word))
            text += word.length ?: 1;
        else
            text = mask((char *)secret.start, secret.length, on_found);
    }
}

void secrets_hide_word(char *word, bool *is_value, secrets_listener *on_found)
{
    struct span name = {word, strspn(word, NAME_LETTERS "+")};
    bool is_name = secrets_is_name(name);
    char *value = *is_value                             ? word
                  : is_name && word[name.length] == '=' ? word + name.length + 1
                                                        : NULL;
    bool is_secret = value && !is_harmless(span_of(value), *is_value ? span_of("") : name);
    *is_value = !is_secret && is_name && *word == '-' && !word[name.length];
    if (is_secret)
        mask(value, strlen(value), on_found);
    else
        secrets_hide(word, on_found);
}

/* As a shell puts one into a command, with no name beside it. */
static void hide_variables(char *word)
{
    for (char **entry = environ; entry && *entry; entry++) {
        struct span value = span_of(*entry), name = span_split(&value, '=');
        char *found = value.length >= SHORTEST_VARIABLE ? strstr(word, value.start) : NULL;
        if (found && secrets_is_name(name) && !span_equals(name, "PWD"))
            mask(found, value.length, NULL);
    }
}

void secrets_own_command(char *text, size_t size)
{
    /* More than is kept, so that no secret is cut off from the end by which it is known. */
    char words[2048] = "", *end = text;
    int fd = sys_openat(AT_FDCWD, "/proc/self/cmdline", O_RDONLY, 0);
    long length = fd < 0 ? 0 : syscall(SYS_read, fd, words, sizeof words - 1);
    sys_close(fd);
    bool is_value = false;
    for (char *word = words, *next; word < words + length && end < text + size - 1; word = next) {
        next = word + strlen(word) + 1;
        secrets_hide_word(word, &is_value, NULL);
        hide_variables(word);
        if (word > words)
            *end++ = ' ';
        end = mempcpy(end, word, strnlen(word, (size_t)(text + size - 1 - end)));
    }
    *end = '\0';
}
