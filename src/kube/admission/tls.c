#include "kube/admission/tls.h"

#include "base/file.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

enum {
    LARGEST_FILE = 1 << 20,
    DAY = 24 * 60 * 60,
    VALID_DAYS = 3650
};

static struct error *tls_error(const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return error_new("%s: %s", what, reason ? reason : "it cannot be used");
}

static struct error *load(SSL_CTX *context, const struct tls_identity *identity)
{
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        return tls_error("TLS");
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); // Nobody is there to be asked.
    if (SSL_CTX_use_certificate_chain_file(context, identity->certificate_path) != 1)
        return tls_error(identity->certificate_path);
    if (SSL_CTX_use_PrivateKey_file(context, identity->key_path, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return tls_error(identity->key_path);
    return NULL;
}

struct error *tls_identity_refresh(struct tls_identity *identity, bool *is_new)
{
    CLEANUP(text_deinit) struct text content = {0};
    const char *const paths[] = {identity->certificate_path, identity->key_path};
    struct error *err = NULL;
    for (size_t i = 0; i < COUNT_OF(paths) && !err; i++)
        err = error_wrap(file_read(paths[i], LARGEST_FILE, &content), "%s", paths[i]);
    uint64_t hash = str_hash(text_str(&content));
    *is_new = !identity->context || hash != identity->files_hash;
    identity->files_hash = hash;
    if (!*is_new) {
        error_destroy(err);
        return NULL;
    }
    TRY(err);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    err = load(context, identity);
    SSL_CTX_free(err ? context : identity->context);
    if (!err)
        identity->context = context;
    return err;
}

void tls_identity_deinit(struct tls_identity *identity)
{
    SSL_CTX_free(identity->context);
}

static bool add_extension(X509 *certificate, int kind, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, certificate, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    bool is_added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return is_added;
}

static bool fill(X509 *certificate, EVP_PKEY *key, const char *host)
{
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(host);
    char alternative[300];
    snprintf(alternative, sizeof alternative, "%s:%s", address ? "IP" : "DNS", host);
    ASN1_OCTET_STRING_free(address);
    uint64_t serial;
    X509_NAME *name = X509_get_subject_name(certificate);
    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_set_version(certificate, X509_VERSION_3) && X509_set_pubkey(certificate, key) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), (long)VALID_DAYS * DAY) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                      (const unsigned char *)"warpline-webhook", -1, -1, 0) &&
           X509_set_issuer_name(certificate, name) &&
           add_extension(certificate, NID_subject_alt_name, alternative) &&
           add_extension(certificate, NID_ext_key_usage, "serverAuth") &&
           X509_sign(certificate, key, EVP_sha256());
}

static bool drain(BIO *memory, struct text *out)
{
    char *bytes;
    long length = BIO_get_mem_data(memory, &bytes);
    text_append(out, (struct str){bytes, (size_t)length});
    return BIO_reset(memory) == 1 && !out->failed;
}

struct error *make_certificate(const char *host, struct text *certificate, struct text *key)
{
    EVP_PKEY *pair = EVP_EC_gen("P-256");
    X509 *made = X509_new();
    BIO *memory = BIO_new(BIO_s_mem());
    bool is_made = pair && made && memory && fill(made, pair, host) &&
                   PEM_write_bio_X509(memory, made) && drain(memory, certificate) &&
                   PEM_write_bio_PrivateKey(memory, pair, NULL, NULL, 0, NULL, NULL) &&
                   drain(memory, key);
    BIO_free(memory);
    X509_free(made);
    EVP_PKEY_free(pair);
    return is_made ? NULL : tls_error("cannot make a certificate");
}
