package client

import (
	"context"
	"crypto/rand"
	"iter"
	"net/http"
	"net/url"
)

// SetBudget puts a budget in force, in place of any of that name.
func (c *Client) SetBudget(ctx context.Context, name string, plan BudgetPlan) (Budget, error) {
	return Do[Budget](ctx, c, http.MethodPut, Path("/v1/budgets/%s", name), plan)
}

// RemoveBudget takes a budget out of force.
func (c *Client) RemoveBudget(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodDelete, Path("/v1/budgets/%s", name), nil)
}

// GetBudget returns one with what is spent of it.
func (c *Client) GetBudget(ctx context.Context, name string) (Budget, error) {
	return get[Budget](ctx, c, Path("/v1/budgets/%s", name))
}

// Budgets yields them in order of name.
func (c *Client) Budgets(ctx context.Context) iter.Seq2[Budget, error] {
	return List[Budget](ctx, c, "/v1/budgets", url.Values{})
}

// TreeBudgets returns those of a call's tree, with what the tree has spent of each.
func (c *Client) TreeBudgets(ctx context.Context, callID string) ([]Budget, error) {
	found, err := get[page[Budget]](ctx, c, Path("/v1/calls/%s/budgets", callID))
	return found.Items, err
}

// Usage yields the tokens used, added up by "agent", "model", "call" or "tree".
func (c *Client) Usage(ctx context.Context, by string) iter.Seq2[UsageTotal, error] {
	return List[UsageTotal](ctx, c, "/v1/usage", url.Values{"by": {by}})
}

// BeginExchange gets leave to send one request to a model, and returns the exchange's id. It waits for as long as
// a person is being asked, and fails with the code over_budget if they refuse. It ignores the key in ctx, since
// one that came again would let a second request go uncounted.
func (c *Client) BeginExchange(ctx context.Context, exchange Exchange) (string, error) {
	ctx = WithKey(ctx, rand.Text())
	for {
		begun, err := post[struct{ ID string }](ctx, c, "/v1/exchanges?wait=30s", exchange)
		if Code(err) != "held" {
			return begun.ID, err
		}
	}
}

// ReportUsage says how many tokens an exchange used.
func (c *Client) ReportUsage(ctx context.Context, exchangeID string, usage ExchangeUsage) error {
	return c.send(ctx, http.MethodPost, Path("/v1/exchanges/%s/usage", exchangeID), usage)
}
