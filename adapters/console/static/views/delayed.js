import { get, post, url, viewer } from "../api.js";
import { live } from "../live.js";
import { action, actor, badge, card, clock, empty, page, pager, table, tabs } from "../parts.js";

const STATUSES = { scheduled: "Scheduled", failed: "Failed", sent: "Sent", cancelled: "Cancelled" };

export function delayedMessages(query) {
  const { status = "scheduled", after } = query;
  const cancel = (m) => action("Do not send", () => post(url`/v1/delayed-messages/${m.id}/cancel`), "Keep this message from being sent?");
  const cells = {
    Sender: (m) => actor(m.sender),
    To: (m) => m.address,
    Due: (m) => clock(m.at),
    Status: (m) => [badge(m.status), m.refusal && ` ${m.refusal}`],
    "": (m) => m.status === "scheduled" && viewer.is() && cancel(m),
  };
  const none = empty("No delayed message has this status.", "parley send AGENT PAYLOAD --delay 1h");
  return page(
    "Delayed messages",
    "",
    card(
      "",
      tabs("status", status, STATUSES),
      live(
        () => get(url`/v1/delayed-messages?limit=50&status=${status}&after=${after}`),
        ({ items, next }) => [table(items, cells, none), pager(query, next)],
      ),
    ),
  );
}
