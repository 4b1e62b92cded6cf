# encoding/json uses sync and reflection inside, but gives the same output for
# the same input: it sorts the keys of a map.
decls:
  encoding/json.Marshal: false
  encoding/json.Unmarshal: false
  (*encoding/json.Decoder).Decode: false
  (*encoding/json.Decoder).Token: false
  (*encoding/json.Encoder).Encode: false
  # These format into memory, as fmt.Sprintf does.
  fmt.Fprintf: false
  fmt.Errorf: false
