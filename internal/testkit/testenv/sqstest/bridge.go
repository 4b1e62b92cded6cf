package sqstest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

// serveBridge turns the JSON protocol of the AWS SDK into the older query
// protocol, which is the only one that goaws v0.4.5 speaks. It keeps no state.
func (s *Server) serveBridge(w http.ResponseWriter, r *http.Request) {
	action := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS.")
	s.Faults.Serve(w, r, fault.Endpoint{Op: "sqs." + action, Refuse: refuse, Handle: func(w http.ResponseWriter, r *http.Request, _ fault.Effect) {
		form, err := queryForm(action, r)
		if err != nil {
			refuse(w, http.StatusBadRequest, "SerializationException")
			return
		}
		answer, err := s.call(form)
		switch {
		case answer.Code != "":
			refuse(w, http.StatusBadRequest, answer.Code)
		case err != nil:
			refuse(w, http.StatusBadGateway, "")
		default:
			_ = json.NewEncoder(w).Encode(answer.Sent)
		}
	}})
}

func queryForm(action string, r *http.Request) (url.Values, error) {
	var in struct {
		QueueURL, MessageBody, MessageGroupID, MessageDeduplicationID string
		DelaySeconds                                                  json.Number
		MessageAttributes                                             map[string]struct{ DataType, StringValue string }
	}
	err := json.NewDecoder(r.Body).Decode(&in)
	form := url.Values{
		"Action": {action}, "QueueUrl": {in.QueueURL}, "MessageBody": {in.MessageBody}, "DelaySeconds": {in.DelaySeconds.String()},
		"MessageGroupId": {in.MessageGroupID}, "MessageDeduplicationId": {in.MessageDeduplicationID},
	}
	n := 0
	for name, attribute := range in.MessageAttributes {
		n++
		prefix := fmt.Sprintf("MessageAttribute.%d.", n)
		form.Set(prefix+"Name", name)
		form.Set(prefix+"Value.DataType", attribute.DataType)
		form.Set(prefix+"Value.StringValue", attribute.StringValue)
	}
	return form, err
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"__type": "com.amazonaws.sqs#" + cmp.Or(code, "InternalFailure"), "message": http.StatusText(status)})
}
