#include "ubperf/key.h"

#include "common/terminal.h"

#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <sys/random.h>

enum { LONGEST_KEY = 4096 };

GBytes *read_key(const char *path)
{
    static const char bom[] = "\xef\xbb\xbf";
    char bytes[LONGEST_KEY + 1];
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    const char *flaw = !file || ferror(file) ? g_strerror(errno) : NULL;
    if (file)
        fclose(file);
    if (size > LONGEST_KEY)
        flaw = "a key has 4,096 bytes at most";
    size_t start = size >= strlen(bom) && memcmp(bytes, bom, strlen(bom)) == 0 ? strlen(bom) : 0;
    while (size > start && g_ascii_isspace(bytes[size - 1]))
        size--;
    if (!flaw && size == start)
        flaw = "the key is empty";
    if (flaw) {
        complain("%s: %s", path, flaw);
        return NULL;
    }
    return g_bytes_new(bytes + start, size - start);
}

static struct digits spell(const uint8_t bytes[SHA256_DIGEST_SIZE])
{
    struct digits digits = {{0}};
    base16_encode_update(digits.text, SHA256_DIGEST_SIZE, bytes);
    return digits;
}

struct digits new_nonce(void)
{
    uint8_t bytes[SHA256_DIGEST_SIZE];
    while (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        if (errno != EINTR)
            g_error("getrandom: %s", g_strerror(errno));
    return spell(bytes);
}

struct digits prove_key(GBytes *key, const char *client_nonce, const char *listener_nonce)
{
    g_autofree char *text = g_strdup_printf("ubperf client %s %s", client_nonce, listener_nonce);
    struct hmac_sha256_ctx hmac;
    uint8_t digest[SHA256_DIGEST_SIZE];
    hmac_sha256_set_key(&hmac, g_bytes_get_size(key), g_bytes_get_data(key, NULL));
    hmac_sha256_update(&hmac, strlen(text), (const uint8_t *)text);
    hmac_sha256_digest(&hmac, sizeof digest, digest);
    return spell(digest);
}

bool is_same_proof(const struct digits *expected, const char *given)
{
    size_t length = strlen(expected->text);
    return given && strlen(given) == length && memeql_sec(expected->text, given, length);
}
