package budget

import (
	"cmp"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/parley/parley/domain/fault"
)

// Amount is an exact decimal number. It is stored as text, so that no reader rounds it. The zero value is 0.
type Amount string

// decimal bounds the digits and the exponent, so that no number is costly to add.
var decimal = regexp.MustCompile(`^\d{1,30}(\.\d{1,30})?([eE][-+]?\d{1,2})?$`)

// ParseAmount reads a number that is not negative, and returns its shortest form.
func ParseAmount(field, text string) (Amount, error) {
	switch {
	case decimal.MatchString(text):
		return amountOf(Amount(text).rat()), nil
	case decimal.MatchString(strings.TrimPrefix(text, "-")):
		return "", fault.InvalidField.At(field, "must not be negative")
	default:
		return "", fault.InvalidField.At(field, "must be a number such as 12.50, with up to 30 digits on each side of its point")
	}
}

// Count is a whole number as an Amount.
func Count(n int64) Amount { return Amount(strconv.FormatInt(n, 10)) }

// UnmarshalJSONFrom takes a number as well as a string. ParseAmount refuses whatever else it was.
func (a *Amount) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	value, err := in.ReadValue()
	*a = Amount(textOf(value))
	return err
}

// textOf is a string's content, and the JSON of any other value.
func textOf(value jsontext.Value) string {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(text)
	}
	return string(value)
}

func (a Amount) rat() *big.Rat {
	r, _ := new(big.Rat).SetString(string(cmp.Or(a, "0")))
	return r
}

func amountOf(r *big.Rat) Amount {
	digits, _ := r.FloatPrec()
	return Amount(r.FloatString(digits))
}

// In writes it with its unit, which may be empty.
func (a Amount) In(unit string) string { return strings.TrimSpace(string(a) + " " + unit) }

// Plus adds.
func (a Amount) Plus(b Amount) Amount { return amountOf(new(big.Rat).Add(a.rat(), b.rat())) }

// Minus subtracts.
func (a Amount) Minus(b Amount) Amount { return amountOf(new(big.Rat).Sub(a.rat(), b.rat())) }

// Times multiplies.
func (a Amount) Times(n int) Amount {
	return amountOf(new(big.Rat).Mul(a.rat(), big.NewRat(int64(n), 1)))
}

// Exceeds reports whether it is more than the other.
func (a Amount) Exceeds(b Amount) bool { return a.rat().Cmp(b.rat()) > 0 }
