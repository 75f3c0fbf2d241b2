#include "common/uuid.h"

#include <string.h>

static unsigned digit_at(const struct uuid *uuid, unsigned index)
{
    return uuid->bytes[index / 2] >> (index % 2 ? 0 : 4) & 15;
}

struct uuid_text uuid_text(const struct uuid *uuid)
{
    struct uuid_text out = {"GPU"};
    char *at = out.text + 3;
    for (unsigned i = 0; i < 32; i++) {
        if (i == 0 || i == 8 || i == 12 || i == 16 || i == 20)
            *at++ = '-';
        *at++ = "0123456789abcdef"[digit_at(uuid, i)];
    }
    return out;
}

struct uuid_text uuid_text_of_mig(const struct uuid *uuid)
{
    struct uuid_text out = uuid_text(uuid);
    out.text[0] = 'M', out.text[1] = 'I', out.text[2] = 'G';
    return out;
}

unsigned uuid_parse(struct span text, struct uuid *uuid)
{
    struct span prefix = {text.start, 4};
    if (text.length < 5 ||
        (!span_equals_any_case(prefix, "GPU-") && !span_equals_any_case(prefix, "MIG-")))
        return 0;
    memset(uuid, 0, sizeof *uuid);
    unsigned digits = 0;
    for (size_t i = 4; i < text.length; i++) {
        if (text.start[i] == '-')
            continue;
        int value = text_hex_digit(text.start[i]);
        if (value < 0 || digits == 32)
            return 0;
        uuid->bytes[digits / 2] |= (unsigned char)(value << (digits % 2 ? 0 : 4));
        digits++;
    }
    return digits;
}

bool uuid_equals(const struct uuid *a, const struct uuid *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool uuid_matches(const struct uuid *a, const struct uuid *b, unsigned digits)
{
    for (unsigned i = 0; i < digits; i++)
        if (digit_at(a, i) != digit_at(b, i))
            return false;
    return true;
}

bool uuid_is_simulated(const struct uuid *uuid)
{
    /* The first and last bytes number the card. */
    static const unsigned char middle[14] = {0x1a, 0x7e, 0xd0, 0xb5, 0x9a, 0x4d, 0x00, 0x80};
    return memcmp(uuid->bytes + 1, middle, sizeof middle) == 0;
}
