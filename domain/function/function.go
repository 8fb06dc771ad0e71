// Package function holds what agents declare that they can be called for.
package function

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
)

const (
	maxFunctions = 256
	maxListBytes = 256 << 10
)

// Kind says whether a function uses a model's judgement.
type Kind string

// The kinds of function. Parley treats them alike.
const (
	Reasoner Kind = "reasoner"
	Skill    Kind = "skill"
)

// Function is one declaration.
type Function struct {
	Name         string         `json:"name" pattern:"^[A-Za-z0-9_:-]{1,100}$"`
	Kind         Kind           `json:"kind,omitzero" enum:"reasoner,skill" doc:"A reasoner, the default, uses a model's judgement; a skill is plain code."`
	Description  string         `json:"description,omitzero"`
	InputSchema  codec.Raw      `json:"input_schema,omitzero" doc:"A JSON Schema that each call's input must fit."`
	OutputSchema codec.Raw      `json:"output_schema,omitzero" doc:"A JSON Schema of the result, for discovery."`
	Consent      access.Consent `json:"consent,omitzero" enum:"read,execute,admin" doc:"The least consent that a call needs."`
	Direct       bool           `json:"direct,omitzero" doc:"It also serves agents that call it without its triggers, so their calls keep their own trust."`
	Retry        *RetryPolicy   `json:"retry,omitzero" nullable:"false"`
	Limits       Limits         `json:"limits,omitzero" maxItems:"2" doc:"One for the whole function, one by a key, or both."`
}

// CheckAll checks an agent's declarations, and returns them with their defaults.
func CheckAll(functions []Function) ([]Function, error) {
	if len(functions) > maxFunctions {
		return nil, fault.InvalidField.At("functions", "there are %d; the limit is %d", len(functions), maxFunctions)
	}
	var checked []Function
	size := 0
	for i, f := range functions {
		size += len(f.Description) + len(f.InputSchema) + len(f.OutputSchema)
		if size > maxListBytes {
			return nil, fault.TooLarge.At("functions", "their schemas and descriptions may take %d bytes together", maxListBytes)
		}
		f.Kind = cmp.Or(f.Kind, Reasoner)
		err := f.check()
		if slices.ContainsFunc(checked, func(earlier Function) bool { return earlier.Name == f.Name }) {
			err = fault.InvalidField.At("name", "%q is declared twice", f.Name)
		}
		if err != nil {
			return nil, fault.Within("functions."+strconv.Itoa(i), err)
		}
		checked = append(checked, f)
	}
	return checked, nil
}

func (f Function) check() error {
	if f.Kind != Reasoner && f.Kind != Skill {
		return fault.InvalidField.At("kind", "%.40q is not reasoner or skill", f.Kind)
	}
	if err := fault.First(access.CheckName("name", f.Name), f.Consent.Check(), fault.Within("retry", f.Retry.Check()), f.Limits.check()); err != nil {
		return err
	}
	if _, err := compile(f.InputSchema); err != nil {
		return fault.Within("input_schema", err)
	}
	if _, err := compile(f.OutputSchema); err != nil {
		return fault.Within("output_schema", err)
	}
	return nil
}

// Declared is a function that is ready to check input.
type Declared struct {
	Function
	input func() (*schema, error)
}

// Declare prepares functions that CheckAll has passed. A schema is compiled at its first use.
func Declare(functions []Function) []Declared {
	declared := make([]Declared, len(functions))
	for i, f := range functions {
		declared[i] = Declared{f, sync.OnceValues(func() (*schema, error) { return compile(f.InputSchema) })}
	}
	return declared
}

// Accept refuses an input that does not fit the function's schema.
func (d Declared) Accept(input codec.Raw) error {
	compiled, err := d.input()
	if compiled == nil {
		return err
	}
	return fault.Within("input", compiled.validate(input))
}

// ParseTarget splits agent.function.
func ParseTarget(target string) (agent, name string, err error) {
	agent, name, found := strings.Cut(target, ".")
	if !found {
		return "", "", fault.InvalidField.At("target", "%.120q is not written agent.function", target)
	}
	return agent, name, fault.First(access.CheckName("target", agent), access.CheckName("target", name))
}
