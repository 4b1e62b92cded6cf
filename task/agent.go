package task

// Agent is a step in which a model chooses the calls.
type Agent struct {
	Model        string `json:"model"`
	Instructions string `json:"instructions"`
	Tools        []Tool `json:"tools,omitempty"`
	Until        []Step `json:"until,omitempty"`
	Output       Value  `json:"output,omitzero"`
}

// Tool is an operation that an agent may call.
type Tool struct {
	Use        string `json:"use"`
	Fixed      Value  `json:"fixed,omitzero"`
	Allow      string `json:"allow,omitempty"`
	MaxCalls   int    `json:"max_calls,omitempty"`
	Approve    *Gate  `json:"approve,omitempty"`
	Repeatable bool   `json:"repeatable,omitempty"`
}

// Judge is a check of meaning, made by a model.
type Judge struct {
	Model     string `json:"model"`
	Rubric    string `json:"rubric"`
	Materials Value  `json:"materials,omitzero"`
}

// ModelBudget bounds the use of models.
type ModelBudget struct {
	Tokens int64 `json:"tokens,omitempty"`
	Turns  int   `json:"turns,omitempty"`
}

// ModelSpend is what models have used.
type ModelSpend struct {
	Tokens int64 `json:"tokens,omitempty"`
	Turns  int   `json:"turns,omitempty"`
}

// ModelRecord is what the record says about an agent or a judge.
type ModelRecord struct{}
