import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { form, primary } from "./forms.js";
import { card } from "./parts.js";

// The tab keeps the flow's secret while it is at the provider, with the view that it was to show.
const PENDING = "parley-sign-on";

async function begin() {
  const { url, flow } = await post("/v1/sign-on", {});
  sessionStorage.setItem(PENDING, JSON.stringify({ flow, view: location.hash }));
  location.assign(url);
}

/** Stays hidden on a server without single sign-on. */
export function signOnCard() {
  const place = h("div", { hidden: "" });
  const offer = ({ issuer }) => {
    if (!issuer) return;
    fill(place, card("", form("stack", begin, h("p", primary(`Continue with ${new URL(issuer).host}`)))));
    place.hidden = false;
  };
  // If the server is away, the form for a token says so.
  get("/v1/sign-on").then(offer, () => {});
  return place;
}

/** Trades the provider's answer for a session, and takes it out of the address. */
export async function finishSignOn(answer) {
  const { flow = "", view } = JSON.parse(sessionStorage.getItem(PENDING)) ?? {};
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, "", view || "#/");
  await post("/v1/session", { sign_on: { flow, answer } });
}
