package rest

import (
	"cmp"
	"encoding/json"
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/domain/secret"
	outputs "github.com/parley/parley/handlers/output"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/query"
	"github.com/parley/parley/handlers/triggers"
)

// configureHuma sets what huma offers only as package variables.
var configureHuma = sync.OnceFunc(func() {
	huma.NewError = parameterProblem
	huma.DefaultArrayNullable = false
})

// NewSchemaRegistry returns a registry that describes Parley's types as they are encoded.
func NewSchemaRegistry(refPrefix string) huma.Registry {
	configureHuma()
	registry := huma.NewMapRegistry(refPrefix, schemaName)
	registry.RegisterTypeAlias(reflect.TypeFor[codec.Raw](), reflect.TypeFor[json.RawMessage]())
	return registry
}

// schemaName tells apart the types that have their package's name to lean on in Go.
func schemaName(t reflect.Type, hint string) string {
	names := map[reflect.Type]string{
		reflect.TypeFor[action.Action](): "ActionState", reflect.TypeFor[action.Outcome](): "ActionOutcome", reflect.TypeFor[call.Ruling](): "CallRuling",
		reflect.TypeFor[paging.Page[action.Action]](): "PageActionState",
		reflect.TypeFor[triggers.Trigger]():           "Trigger", reflect.TypeFor[paging.Page[triggers.Trigger]](): "PageTrigger",
		reflect.TypeFor[output.Write](): "OutputWrite", reflect.TypeFor[output.Receipt](): "OutputReceipt", reflect.TypeFor[output.Item](): "OutputItem",
		reflect.TypeFor[outputs.Page](): "OutputPage", reflect.TypeFor[outputs.Token](): "OutputToken", reflect.TypeFor[outputs.TokenRequest](): "OutputTokenRequest",
		reflect.TypeFor[secret.Removed](): "SecretRemoved", reflect.TypeFor[secret.Value](): "SecretValue",
		reflect.TypeFor[packaging.Release](): "PackageRelease", reflect.TypeFor[packaging.Uninstalled](): "PackageUninstalled",
		reflect.TypeFor[query.View](): "PublicView", reflect.TypeFor[query.Column](): "PublicColumn", reflect.TypeFor[paging.Page[query.View]](): "PagePublicView",
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return cmp.Or(names[t], huma.DefaultSchemaNamer(t, hint))
}

func apiConfig() huma.Config {
	format := huma.Format{Marshal: codec.WriteLine, Unmarshal: codec.Decode}
	config := huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info: &huma.Info{
				Title: "Parley", Version: "1",
				Description: "An event-sourced message bus and control plane for AI agents.",
				License:     &huma.License{Name: "Apache-2.0", Identifier: "Apache-2.0"},
			},
			Components: &huma.Components{
				Schemas:         NewSchemaRegistry("#/components/schemas/"),
				SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			},
		},
		OpenAPIPath:   "/openapi",
		DefaultFormat: applicationJSON,
		Formats:       map[string]huma.Format{applicationJSON: format, edge.ProblemJSON: format},
		// A mistyped filter would otherwise match everything.
		RejectUnknownQueryParameters: true,
	}
	// Replies gain fields in later releases.
	config.AllowAdditionalPropertiesByDefault = true
	return config
}

func schemaOf[T any](s *Server) *huma.Schema {
	return s.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

func content(contentType string, schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{contentType: {Schema: schema}}
}

func headerParameter(name, description string) *huma.Param {
	return &huma.Param{Name: name, In: "header", Description: description, Schema: &huma.Schema{Type: huma.TypeString}}
}
