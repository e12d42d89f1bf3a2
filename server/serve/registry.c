#include "serve/registry.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    pd_mail mail;
    pd_announcement *announcement;
    pd_runner *runner;
    pd_desk *desk; /* room for the new version */
} letter;

/* One change, with a letter for each worker. The last to read it sends it back to be freed. */
struct pd_announcement {
    pd_ledger *ledger;
    pd_model_version *version; /* NULL for a removal */
    pd_batching batching;
    atomic_size_t unread;
    pd_registry *registry;
    pd_mail receipt;
    letter letters[];
};

static void on_receipt(pd_mail *receipt)
{
    pd_announcement *news = PD_CONTAINER(receipt, pd_announcement, receipt);
    pd_registry *registry = news->registry;

    if (--registry->unsettled == 0 && registry->on_settled)
        pd_registry_when_settled(registry, registry->on_settled);
    pd_model_version_release(news->version);
    pd_ledger_release(news->ledger);
    free(news);
}

void pd_registry_when_settled(pd_registry *registry, pd_mail *mail)
{
    registry->on_settled = registry->unsettled > 0 ? mail : NULL;
    if (!registry->on_settled)
        mail->open(mail);
}

static void read_letter(pd_mail *mail)
{
    const letter *own = PD_CONTAINER(mail, letter, mail);
    pd_announcement *news = own->announcement;
    pd_desks *desks = &own->runner->desks;

    if (news->version) {
        pd_desks_install(desks, own->desk, news->ledger, news->version, &news->batching);
    } else {
        pd_desks_remove(desks, news->ledger->name);
        free(own->desk);
    }
    if (atomic_fetch_sub(&news->unread, 1) == 1)
        pd_mailbox_post(news->registry->mailbox, &news->receipt);
}

static void discard(const pd_registry *registry, pd_announcement *news)
{
    for (size_t i = 0; news && i < registry->crew->count; i++)
        free(news->letters[i].desk);
    free(news);
}

static pd_announcement *draft(const pd_registry *registry)
{
    pd_announcement *news = calloc(1, sizeof *news + registry->crew->count * sizeof *news->letters);
    bool ok = news != NULL;

    for (size_t i = 0; ok && i < registry->crew->count; i++)
        ok = (news->letters[i].desk = pd_desk_reserve()) != NULL;
    if (ok)
        return news;
    discard(registry, news);
    return NULL;
}

static void announce(pd_registry *registry, pd_registered *model)
{
    const pd_crew *crew = registry->crew;
    pd_announcement *news = model->draft;

    model->draft = NULL;
    *news = (pd_announcement){
        .ledger = pd_ledger_retain(model->ledger),
        .version = model->version ? pd_model_version_retain(model->version) : NULL,
        .batching = model->batching,
        .unread = crew->count,
        .registry = registry,
        .receipt.open = on_receipt,
    };
    registry->unsettled++;
    assert(crew->count > 0);
    for (size_t i = 0; i < crew->count; i++) {
        news->letters[i] = (letter){
            .mail.open = read_letter, .announcement = news, .runner = crew->runners[i], .desk = news->letters[i].desk};
        pd_mailbox_post(&crew->runners[i]->mailbox, &news->letters[i].mail);
    }
}

pd_registered *pd_registry_find(pd_registry *registry, const char *name)
{
    pd_registered *model;

    HASH_FIND_STR(registry->by_name, name, model);
    return model;
}

static void free_model(pd_registered *model)
{
    pd_model_version_release(model->version);
    pd_ledger_release(model->ledger);
    free(model);
}

static pd_registered *find_or_add(pd_registry *registry, const char *name)
{
    pd_registered *model = pd_registry_find(registry, name);

    if (model || !(model = calloc(1, sizeof *model + strlen(name) + 1)))
        return model;
    memcpy(model->name, name, strlen(name) + 1);
    HASH_ADD_STR(registry->by_name, name, model);
    if (model->hh.tbl)
        return model;
    free_model(model);
    return NULL;
}

/* A league of opponents may go through any number of names, so those that have gone keep little. */
static void let_go_if_unused(pd_registry *registry, pd_registered *model)
{
    if (model->last_number == 0) {
        HASH_DEL(registry->by_name, model);
        free_model(model);
    } else if (!model->version && !model->listing.file) {
        pd_ledger_release(model->ledger);
        model->ledger = NULL;
    }
}

static pd_registered *reserve(pd_registry *registry, const char *name, pd_error *err)
{
    pd_registered *model = find_or_add(registry, name);

    if (model && !model->ledger)
        model->ledger = pd_ledger_make(name, registry->crew->count);
    if (model && model->ledger && !model->draft)
        model->draft = draft(registry);
    if (model && model->draft)
        return model;
    if (model)
        let_go_if_unused(registry, model);
    pd_fail_memory(err);
    return NULL;
}

bool pd_registry_reserve(pd_registry *registry, const char *name, pd_error *err)
{
    return reserve(registry, name, err) != NULL;
}

void pd_registry_cancel_reservations(pd_registry *registry)
{
    pd_registered *model, *next;

    HASH_ITER (hh, registry->by_name, model, next) {
        discard(registry, model->draft);
        model->draft = NULL;
        let_go_if_unused(registry, model);
    }
}

bool pd_registry_install(pd_registry *registry, const char *name, pd_model_version *version,
                         const pd_batching *batching, pd_error *err)
{
    pd_registered *model = reserve(registry, name, err);

    if (!model)
        return false;
    if (version != model->version) {
        version->number = ++model->last_number;
        /* Whatever the clock or the file says, so that clients can tell which came later. */
        if (version->number > 1)
            version->provenance.created_us =
                PD_MAX(version->provenance.created_us, model->last_provenance.created_us + 1);
        model->last_fingerprint = version->fingerprint;
        model->last_provenance = version->provenance;
        pd_model_version_release(model->version);
        model->version = pd_model_version_retain(version);
    }
    model->batching = *batching;
    announce(registry, model);
    return true;
}

bool pd_registry_remove(pd_registry *registry, pd_registered *model, pd_error *err)
{
    if (!model->version)
        return true;
    if (!reserve(registry, model->name, err))
        return false;
    pd_model_version_release(model->version);
    model->version = NULL;
    announce(registry, model);
    let_go_if_unused(registry, model);
    return true;
}

void pd_registry_free(pd_registry *registry)
{
    pd_registered *model = registry->by_name;

    HASH_CLEAR(hh, registry->by_name);
    for (pd_registered *next; model; model = next) {
        next = model->hh.next;
        free_model(model);
    }
}
