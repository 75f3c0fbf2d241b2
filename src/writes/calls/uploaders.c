#include "writes/calls/uploaders.h"

#include <string.h>

/* Each list has spaces between its words. */
static const struct tool {
    const char *names;
    const char *writing;  /* verbs and flags that change a remote store wherever they stand */
    const char *copying;  /* verbs that do so if the destination is remote; "" needs no verb */
    const char *removing; /* verbs that do so if any place is remote */
} tools[] = {
    {"git git-lfs dvc docker podman oras", .writing = "push"},
    {"curl", .writing = "-T --upload-file"},
    {"scp rsync", .copying = "", .removing = "--remove-source-files"},
    {"aws gsutil gcloud s5cmd s3cmd ossutil azcopy", .copying = "cp copy sync rsync put",
     .removing = "mv rm rb del remove pipe"},
    {"rclone", .copying = "copy copyto copyurl sync bisync",
     .removing = "move moveto delete deletefile purge rmdir rmdirs rcat"},
};

static bool is_among(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *at = list; at && length && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static char *const *find_word(char *const words[], const char *list)
{
    while (*words && !is_among(*words, list))
        words++;
    return *words ? words : NULL;
}

/* As in s3://bucket, host:folder and remote:folder. */
static bool is_remote(const char *word)
{
    return *word != '-' && word[strcspn(word, ":/= ")] == ':' && strncmp(word, "file:", 5) != 0;
}

static bool names_remote(char *const words[])
{
    while (*words && !is_remote(*words))
        words++;
    return *words;
}

/* A word after a flag may be that flag's value, so only another makes a remote place a source. */
static bool ends_in_remote(char *const words[])
{
    bool has_source = false, is_to_remote = false, follows_flag = false;
    for (; *words; words++) {
        bool is_flag = **words == '-' && (*words)[1];
        if (is_remote(*words))
            is_to_remote = has_source;
        else if (!is_flag && !follows_flag)
            is_to_remote = false;
        has_source |= !is_flag;
        follows_flag = is_flag && !strchr(*words, '=');
    }
    return is_to_remote;
}

static bool would_write(const struct tool *tool, char *const words[])
{
    char *const *verb = find_word(words, tool->writing);
    if (verb) /* `git stash push` stays at home */
        return verb == words || strcmp(verb[-1], "stash") != 0;
    if ((verb = find_word(words, tool->removing)))
        return names_remote(verb);
    if (tool->copying && !*tool->copying)
        return ends_in_remote(words);
    verb = find_word(words, tool->copying);
    return verb && ends_in_remote(verb + 1);
}

bool uploaders_would_write(const char *path, char *const argv[])
{
    for (size_t i = 0; argv && *argv && i < sizeof tools / sizeof *tools; i++)
        if (is_among(basename(path), tools[i].names))
            return would_write(&tools[i], argv + 1);
    return false;
}

bool uploaders_read_input(char *const argv[])
{
    return find_word(argv, "- rcat pipe");
}
