#include "api/publish.h"

#include "api/describe.h"
#include "api/reply.h"

bool pd_api_change(const pd_request *request, pd_change_kind kind, const char *model, pd_error *err)
{
    pd_session *session = request->session;
    const pd_daemon_facts *daemon = session->api->daemon;

    if (!pd_access_check_publisher(&session->api->access, &session->connection.peer, &session->token, err) ||
        (kind == PD_UNLOAD && !pd_desks_find(&session->api->runner->desks, model, err)))
        return false;

    pd_change *change = pd_pool_take(session->api->poller->pool, sizeof *change + strlen(model) + 1);
    if (!change)
        return pd_fail_memory(err);
    *change = (pd_change){
        .kind = kind,
        .model = memcpy(change + 1, model, strlen(model) + 1),
        .update = request->frame.data,
        .peer = &session->connection.peer,
        .request = *request,
    };
    pd_request_hold(request, 0);
    daemon->post_change(daemon->change_context, change);
    return true;
}

static void answer(pd_mail *mail)
{
    pd_change *change = PD_CONTAINER(mail, pd_change, mail);
    const pd_request *request = &change->request;
    pd_error *err = &change->outcome;

    if (err->code != PD_OK) {
        pd_request_fail(request, err);
    } else if (!(change->kind == PD_PUBLISH ? pd_api_list_models(request, change->model, err)
                                            : pd_reply_done(request, err))) {
        pd_error_prefix(err, "the change took effect, but its reply failed");
        pd_request_fail(request, err);
    }
    pd_request_let_go(request, 0);
    pd_pool_release(request->session->api->poller->pool, change);
}

void pd_change_finish(pd_change *change, const pd_error *failure)
{
    if (failure)
        change->outcome = *failure;
    change->mail.open = answer;
    pd_mailbox_post(&change->request.session->api->runner->mailbox, &change->mail);
}
