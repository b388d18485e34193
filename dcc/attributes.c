/* Stability attributes and language versions. */
#include <ctype.h>
#include <strings.h>

#include "dcc/compiler.h"

static const char *const stability_names[DTRACE_STABILITY_MAX + 1] = {
    "Internal", "Private", "Obsolete", "External", "Unstable", "Evolving", "Stable", "Standard",
};

static const char *const class_names[DTRACE_CLASS_MAX + 1] = {"Unknown", "CPU", "Platform", "Group", "ISA", "Common"};

/* Takes one of `names` and the slash after it. A field that is left out keeps its value. */
static bool parse_field(const char **text, const char *const *names, size_t count, uint8_t *value)
{
    const size_t length = strcspn(*text, "/");
    if (**text == '\0')
        return true;
    for (size_t i = 0; i < count; i++) {
        if (strlen(names[i]) == length && strncasecmp(names[i], *text, length) == 0) {
            *value = i;
            *text += length + ((*text)[length] == '/');
            return true;
        }
    }
    return false;
}

bool dcc_parse_attributes(const char *text, dtrace_attribute_t *attributes)
{
    *attributes = ATTRIBUTES(STANDARD, STANDARD, COMMON);
    return *text && parse_field(&text, stability_names, ARRAY_LEN(stability_names), &attributes->dtat_name) &&
           parse_field(&text, stability_names, ARRAY_LEN(stability_names), &attributes->dtat_data) &&
           parse_field(&text, class_names, ARRAY_LEN(class_names), &attributes->dtat_class) && *text == '\0';
}

dtrace_attribute_t attributes_least(dtrace_attribute_t a, dtrace_attribute_t b)
{
    return (dtrace_attribute_t){MIN(a.dtat_name, b.dtat_name), MIN(a.dtat_data, b.dtat_data),
                                MIN(a.dtat_class, b.dtat_class)};
}

void attributes_use(struct dcc *dcc, struct position at, const char *name, dtrace_attribute_t attributes)
{
    if (dcc->in_system_library)
        return;
    dcc->now.attributes = attributes_least(dcc->now.attributes, attributes);
    const dtrace_attribute_t least = attributes_least(attributes, dcc->minimum);
    if (dcc->has_minimum && memcmp(&least, &dcc->minimum, sizeof least) != 0) {
        dcc_fail(dcc, at, "D_ATTR_MIN", "attributes for %s (%s/%s/%s) are less than predefined minimum", name,
                 stability_names[attributes.dtat_name], stability_names[attributes.dtat_data],
                 class_names[attributes.dtat_class]);
    }
}

bool dcc_parse_version(const char *text, uint32_t *version)
{
    static const unsigned long limits[] = {0x7f, 0xfff, 0xfff};
    uint32_t parts[3] = {0};
    for (size_t i = 0; i < ARRAY_LEN(parts) && isdigit((unsigned char)*text); i++) {
        char *end;
        const unsigned long part = strtoul(text, &end, 10);
        if (part > limits[i] || (*end && *end != '.'))
            return false;
        parts[i] = part;
        *version = D_VERSION(parts[0], parts[1], parts[2]);
        if (*end == '\0')
            return true;
        text = end + 1;
    }
    return false;
}

bool dcc_version_is_known(const char *text)
{
    uint32_t version;
    return dcc_parse_version(text, &version) && version >= D_VERSION(1, 0, 0) && version <= D_VERSION_LATEST;
}
