import { post, url, viewer } from "../api.js";
import { action } from "../forms.js";
import { actor, badge, card, empty, list, page, tabs } from "../parts.js";
import { clock } from "../time.js";

const STATUSES = { scheduled: "Scheduled", failed: "Failed", sent: "Sent", cancelled: "Cancelled" };

export function delayedMessages(query) {
  const { status = "scheduled" } = query;
  const cancel = (m) => async () => {
    await post(url`/v1/delayed-messages/${m.id}/cancel`);
    return `The message to ${m.address} will not be sent.`;
  };
  const cells = {
    Sender: (m) => actor(m.sender),
    To: (m) => m.address,
    Due: (m) => clock(m.at),
    Status: (m) => [badge(m.status), m.refusal && ` ${m.refusal}`],
    "": (m) => m.status === "scheduled" && viewer.is() && action("Do not send", cancel(m), "Keep this message from being sent?"),
  };
  const none = empty("No delayed message has this status.", "parley send AGENT PAYLOAD --delay 1h");
  return page(
    "Delayed messages",
    "",
    card("", tabs("status", status, STATUSES), list(query, url`/v1/delayed-messages?status=${status}`, cells, none)),
  );
}
