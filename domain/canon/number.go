package canon

import (
	"strconv"
	"strings"
)

// maxPadding bounds the zeros that String writes, which an exponent could otherwise make billions.
const maxPadding = 100

// Number is the value of a JSON number. Unlike the canonical form, it is the same for 10, 10.0 and 1e1.
type Number struct {
	Negative bool
	// Digits has no leading or trailing zeros, and is empty for zero.
	Digits string
	// Power is that of the ten which Digits is multiplied by.
	Power int
}

// NumberOf reads a number that Form has accepted.
func NumberOf(literal string) Number {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(literal), "e")
	unsigned, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if digits == "" {
		return Number{}
	}
	power, _ := strconv.Atoi(exponent) // None is 0, and one out of range is clamped.
	return Number{negative, strings.TrimLeft(digits, "0"), power + len(whole) - len(digits)}
}

// String writes the number as people do, and with an exponent only if it would need too many zeros.
func (n Number) String() string {
	var sign string
	if n.Negative {
		sign = "-"
	}
	switch point := len(n.Digits) + n.Power; {
	case n.Digits == "":
		return "0"
	case n.Power > maxPadding || point < -maxPadding:
		return sign + n.Digits + "e" + strconv.Itoa(n.Power)
	case n.Power >= 0:
		return sign + n.Digits + strings.Repeat("0", n.Power)
	case point > 0:
		return sign + n.Digits[:point] + "." + n.Digits[point:]
	default:
		return sign + "0." + strings.Repeat("0", -point) + n.Digits
	}
}
