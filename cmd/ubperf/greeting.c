#include "ubperf/greeting.h"

#include "common/output.h"
#include "common/terminal.h"

enum { VERSION = 2 };
/* Half a nonce, so that the answer is shorter than the greeting. */
enum { CHALLENGE_DIGITS = 32 };

static json_object *write_greeting(void)
{
    json_object *greeting = json_object_new_object();
    put_count(greeting, "ubperf", VERSION);
    put_text(greeting, "release", UBT_VERSION_TEXT);
    return greeting;
}

/* 0 if it names none. */
static int version_in(json_object *greeting)
{
    json_object *version = json_object_object_get(greeting, "ubperf");
    return json_object_is_type(version, json_type_int) ? json_object_get_int(version) : 0;
}

static int fail_mismatch(json_object *greeting, int version, const char *other, const char *own,
                         struct ubt_error *error)
{
    const char *release = get_text(greeting, "release");
    if (!release)
        release = version == 1 ? "0.1.0" : "unknown";
    return ubt_fail(error, UBT_ERR_UNSUPPORTED,
                    "%s speaks version %d of the handshake (ubtools %.20s), and %s version %d "
                    "(ubtools %s); run the same on both hosts",
                    other, version, release, own, VERSION, UBT_VERSION_TEXT);
}

static int check_answer(json_object *answer, struct ubt_error *error)
{
    const char *refusal = get_text(answer, "refused");
    int version = version_in(answer);
    if (!version && refusal && strstr(refusal, "not version 1"))
        version = 1; /* which says so only in words */
    if (!version)
        return ubt_fail(error, UBT_ERR_INVALID, "the other side is not ubperf");
    if (version != VERSION)
        return fail_mismatch(answer, version, "the listener", "this client", error);
    return check_refusal(answer, error);
}

/* Takes over the message. NULL unless the listener goes along. */
static json_object *ask(struct control *control, json_object *message, struct ubt_error *error)
{
    say(control, message);
    json_object *answer = await_message(control, SILENCE_S, error);
    if (answer && check_answer(answer, error) == 0)
        return answer;
    json_object_put(answer);
    return NULL;
}

static int answer_challenge(struct control *control, GBytes *key, const char *nonce,
                            const char *challenge, struct ubt_error *error)
{
    if (!key)
        return ubt_fail(error, UBT_ERR_PERMISSION,
                        "the listener admits only those who have its key; give --key FILE");
    json_object *message = json_object_new_object();
    put_text(message, "proof", prove_key(key, nonce, challenge).text);
    json_object *answer = ask(control, message, error);
    int status = answer ? 0 : -1;
    json_object_put(answer);
    return status;
}

int greet_listener(struct control *control, GBytes *key, struct ubt_error *error)
{
    struct digits nonce = new_nonce();
    json_object *greeting = write_greeting();
    put_text(greeting, "nonce", nonce.text);
    json_object *answer = ask(control, greeting, error);
    if (!answer)
        return -1;
    const char *challenge = get_text(answer, "challenge");
    int status = challenge ? answer_challenge(control, key, nonce.text, challenge, error) : 0;
    if (key && !challenge)
        complain("the listener has no key, and admits anybody");
    json_object_put(answer);
    return status;
}

void answer_greeting(struct control *control, const char *refusal)
{
    json_object *answer = write_greeting();
    if (refusal)
        put_foreign_text(answer, "refused", refusal);
    say_to_stranger(control, answer);
}

static enum standing take_greeting(struct stranger *stranger, json_object *greeting, GBytes *key,
                                   struct ubt_error *error)
{
    int version = version_in(greeting);
    const char *nonce = get_text(greeting, "nonce");
    if (version && version != VERSION) {
        fail_mismatch(greeting, version, "the client", "the listener", error);
        /* A client of version 1 can only pass on our words. Later ones compare by themselves. */
        answer_greeting(&stranger->control, version == 1 ? error->message : NULL);
        return TURNED_AWAY;
    }
    if (!version || !nonce)
        return TURNED_AWAY;
    if (!key)
        return ELIGIBLE;
    struct digits challenge = new_nonce();
    challenge.text[CHALLENGE_DIGITS] = '\0';
    json_object *answer = write_greeting();
    put_text(answer, "challenge", challenge.text);
    stranger->proof = prove_key(key, nonce, challenge.text);
    say_to_stranger(&stranger->control, answer);
    return UNDECIDED;
}

static enum standing take_proof(struct stranger *stranger, json_object *message,
                                struct ubt_error *error)
{
    if (is_same_proof(&stranger->proof, get_text(message, "proof")))
        return ELIGIBLE;
    ubt_fail(error, UBT_ERR_PERMISSION, "the key is wrong");
    answer_greeting(&stranger->control, error->message);
    return TURNED_AWAY;
}

enum standing hear_stranger(struct stranger *stranger, GBytes *key, struct ubt_error *error)
{
    json_object *message;
    int heard = hear(&stranger->control, &message, NULL);
    if (heard <= 0)
        return heard ? TURNED_AWAY : UNDECIDED;
    enum standing standing = *stranger->proof.text ? take_proof(stranger, message, error)
                                                   : take_greeting(stranger, message, key, error);
    json_object_put(message);
    return standing;
}
