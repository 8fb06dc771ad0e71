package cedar

import (
	"bytes"
	"math/big"
	"strconv"
	"strings"

	cedar "github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/parley/parley/domain/guard"
)

const (
	// maxSetSize bounds the time that a set of colliding values takes to build.
	maxSetSize = 1000
	// maxLiteral and the limit on the exponent bound the arithmetic.
	maxLiteral        = 64
	maxExponentDigits = 3
)

func (r *rules) requestFor(q guard.Query) (request cedar.Request, entities cedar.EntityGetter, err error) {
	request.Principal = cedar.NewEntityUID("Agent", cedar.String(q.AgentID))
	request.Action = cedar.NewEntityUID("Action", cedar.String(q.Kind))
	if q.Kind != guard.ToolCall {
		other, function, _ := strings.Cut(q.Action.ResourceName(), ".")
		request.Resource = cedar.NewEntityUID("Agent", cedar.String(other))
		request.Context = cedar.NewRecord(cedar.RecordMap{
			"agent": cedar.String(q.AgentID), "target": cedar.String(other), "function": cedar.String(function),
		})
		return request, nil, nil
	}
	tool, action := cedar.String(guard.Normal(q.Action.Tool)), cedar.String(guard.Normal(q.Action.Action))
	context := cedar.RecordMap{
		"agent": cedar.String(q.AgentID), "tool": tool, "action": action, "resource": cedar.String(q.Action.ResourceName()),
		"mutates_state": cedar.Boolean(q.Assessment.MutatesState), "risk": cedar.String(q.Assessment.Risk), "trust_level": cedar.String(q.Trust),
		"environment": cedar.String(q.Environment), "contains_sensitive_data": cedar.Boolean(q.SensitiveData),
		"agent_risk_tier": cedar.String(q.Tier.OrLow()),
	}
	if r.readParameters {
		context["parameters"], err = valueOf(jsontext.NewDecoder(bytes.NewBuffer(q.Action.Parameters)), true)
		if err != nil {
			return request, nil, err
		}
	}
	if r.readDecimals {
		context["decimals"], err = valueOf(jsontext.NewDecoder(bytes.NewBuffer(q.Action.Parameters)), false)
		if err != nil {
			return request, nil, err
		}
	}
	request.Resource = cedar.NewEntityUID("ToolAction", tool+"_"+action)
	request.Context = cedar.NewRecord(context)
	return request, toolAction{request.Resource, tool}, nil
}

// toolAction is the one entity that has a parent: an action is in its tool.
type toolAction struct {
	uid  cedar.EntityUID
	tool cedar.String
}

func (t toolAction) Get(uid cedar.EntityUID) (cedar.Entity, bool) {
	if uid != t.uid {
		return cedar.Entity{}, false
	}
	return cedar.Entity{UID: uid, Parents: cedar.NewEntityUIDSet(cedar.NewEntityUID("Tool", t.tool))}, true
}

// These stand for the values that Cedar has no type for. A rule that computes with one fails, and the failure names its type.
var (
	tooPrecise = cedar.NewEntityUID("Unrepresentable::Precision", "value")
	outOfRange = cedar.NewEntityUID("Unrepresentable::Range", "value")
	tooLong    = cedar.NewEntityUID("Unrepresentable::List", "value")
)

// causeOf puts such a failure in plain words. It quotes no parameter, since analysts read the reasons of decisions.
func causeOf(failure string) string {
	switch {
	case strings.Contains(failure, string(tooPrecise.Type)):
		return "a number in the parameters has more than four decimal places, which Cedar cannot compare; round it, or send whole cents"
	case strings.Contains(failure, string(outOfRange.Type)):
		return "a number in the parameters is too large or too long for Cedar to compare"
	case strings.Contains(failure, string(tooLong.Type)):
		return "a list in the parameters has more than " + strconv.Itoa(maxSetSize) + " items, which is more than a rule can search"
	default:
		return failure
	}
}

// valueOf converts the next JSON value. It returns nil for null, which Cedar lacks.
// Numbers become longs if longs is set, and decimals otherwise.
func valueOf(in *jsontext.Decoder, longs bool) (cedar.Value, error) {
	token, err := in.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return cedar.String(token.String()), nil
	case 't', 'f':
		return cedar.Boolean(token.Bool()), nil
	case '0':
		return numberOf(token.String(), longs), nil
	case '{':
		return recordOf(in, longs)
	case '[':
		return setOf(in, longs)
	default:
		return nil, nil
	}
}

func recordOf(in *jsontext.Decoder, longs bool) (cedar.Value, error) {
	members := cedar.RecordMap{}
	for {
		token, err := in.ReadToken()
		if err != nil || token.Kind() == '}' {
			return cedar.NewRecord(members), err
		}
		name := cedar.String(token.String())
		value, err := valueOf(in, longs)
		if err != nil {
			return nil, err
		}
		if value != nil {
			members[name] = value
		}
	}
}

func setOf(in *jsontext.Decoder, longs bool) (cedar.Value, error) {
	var items []cedar.Value
	for in.PeekKind() != ']' {
		value, err := valueOf(in, longs)
		if err != nil {
			return nil, err
		}
		if value != nil {
			items = append(items, value)
		}
	}
	if _, err := in.ReadToken(); err != nil || len(items) > maxSetSize {
		return tooLong, err
	}
	return cedar.NewSet(items...), nil
}

// numberOf goes by a number's value, not its spelling, and never rounds.
func numberOf(literal string, longs bool) cedar.Value {
	if whole, err := strconv.ParseInt(literal, 10, 64); err == nil && longs {
		return cedar.Long(whole)
	}
	_, exponent, _ := strings.Cut(strings.ToLower(literal), "e")
	if len(literal) > maxLiteral || len(strings.TrimLeft(exponent, "+-0")) > maxExponentDigits {
		return outOfRange
	}
	exact, _ := new(big.Rat).SetString(literal) // JSON's numbers are all among those that it reads.
	if longs && exact.IsInt() && exact.Num().IsInt64() {
		return cedar.Long(exact.Num().Int64())
	}
	const places = 4
	if digits, _ := exact.FloatPrec(); digits > places {
		return tooPrecise
	}
	decimal, err := types.ParseDecimal(exact.FloatString(places))
	if err != nil {
		return outOfRange
	}
	return decimal
}
