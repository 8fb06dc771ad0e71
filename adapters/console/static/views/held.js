import { get, post, url } from "../api.js";
import { h } from "../dom.js";
import { action } from "../forms.js";
import { callPath, card, empty, link, list, page } from "../parts.js";
import { clock } from "../time.js";

export function heldWork(query) {
  const decide = (work, verb) => async () => {
    await post(url`/v1/held/${work.id}/${verb}`);
    return `${work.summary}: it is ${(await get(url`/v1/held/${work.id}`)).status}.`;
  };
  const cells = {
    Work: (work) => (work.call_id ? link(callPath(work.call_id), work.summary) : work.summary),
    Kind: (work) => work.kind,
    "Backed up": (work) => clock(work.backup_at),
    "": (work) =>
      h(
        "div.row",
        action("Release", decide(work, "release"), `${work.warning ?? ""} Let it go on?`),
        action("Cancel", decide(work, "cancel"), "Cancel it for good?"),
      ),
  };
  return page(
    "Held work",
    "This was open in the backup that the mesh was restored from. It may have run since, so check before you release it.",
    card("", list(query, "/v1/held?status=held", cells, empty("Nothing is held."))),
  );
}
