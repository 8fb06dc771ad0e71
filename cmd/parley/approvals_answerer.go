package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/handlers/audit"
	api "github.com/parley/parley/sdk/go/client"
)

// answererOf names who answered an approval. An approver cannot list keys, but the chain of causes names those that took part.
func answererOf(ctx context.Context, client *api.Client, a approval.Approval) string {
	if a.DecidedBy == "" {
		return ""
	}
	// An agent may not read the chain, and is shown the key alone.
	chain, _ := callAPI[audit.Chain](ctx, client, http.MethodGet, "/v1/audit/why?id="+url.QueryEscape(a.ID), nil)
	for _, step := range chain.Steps {
		if step.Actor == a.DecidedBy && step.ActorName != "" {
			return fmt.Sprintf("%s (%s)", a.DecidedBy, step.ActorName)
		}
	}
	return string(a.DecidedBy)
}
