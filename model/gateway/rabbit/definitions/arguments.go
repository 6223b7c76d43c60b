package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/internal/ordered"
)

// Arguments is an AMQP table that is written as a JSON object. A whole number is read as an
// int64 and any other as a float64, as RabbitMQ reads them.
type Arguments codec.Table

// String returns the arguments as JSON, in the order of their names.
func (a Arguments) String() string {
	text, _ := a.MarshalJSON() // It cannot fail on what toJSON returns.
	return string(text)
}

// MarshalJSON implements json.Marshaler.
func (a Arguments) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(toJSON(codec.Table(a)))
	return bytes.TrimSpace(text.Bytes()), err
}

func toJSON(value any) any {
	switch value := value.(type) {
	case codec.Table:
		object := make(map[string]any, len(value))
		for _, field := range value {
			object[field.Name] = toJSON(field.Value)
		}
		return object
	case []any:
		array := make([]any, len(value))
		for i, item := range value {
			array[i] = toJSON(item)
		}
		return array
	case []byte:
		return string(value)
	case codec.Decimal:
		return float64(value.Value) / math.Pow10(int(value.Scale))
	case float32:
		return toJSON(float64(value))
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Sprint(value)
		}
	}
	return value
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	// Erlang writes an empty table as an empty list.
	if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
		*a = nil
		return nil
	}
	object, isObject := value.(map[string]any)
	if !isObject {
		return errors.New(`arguments must be an object, such as {"x-max-length": 100}`)
	}
	table, err := tableFromJSON(object, 0)
	*a = Arguments(table)
	return err
}

func tableFromJSON(object map[string]any, depth int) (table codec.Table, err error) {
	for _, name := range ordered.SortedKeys(object) {
		if len(name) > codec.MaxShortString {
			return nil, fmt.Errorf("an argument's name has %d bytes; the limit is %d", len(name), codec.MaxShortString)
		}
		value, err := fromJSON(object[name], depth+1)
		if err != nil {
			return nil, err
		}
		table = append(table, codec.Field{Name: name, Value: value})
	}
	return table, nil
}

func fromJSON(value any, depth int) (_ any, err error) {
	if depth >= codec.MaxDepth {
		return nil, fmt.Errorf("arguments are nested more than %d deep", codec.MaxDepth)
	}
	switch value := value.(type) {
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole, nil
		}
		return value.Float64()
	case map[string]any:
		return tableFromJSON(value, depth)
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			value[i], err = fromJSON(value[i], depth+1)
		}
	}
	return value, err
}
