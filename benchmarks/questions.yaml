# Conversations for questions.py. Each `expect` is SQL over the file's spans: an answer is right if
# it holds every value of some row. A column named span_id must be the first span cited, and one
# named ns is a duration. `about` is SQL that fills the question's {}.

development:
  zipkin-lens/smartthings-mobile-web-install.json:
    - ask: What failed, and why?
      expect: SELECT span_id, status_message FROM spans WHERE is_error
    - ask: Which span is the slowest?
      expect: &slowest >
        SELECT span_id, name, duration_ns AS ns FROM spans
        QUALIFY rank() OVER (ORDER BY duration_ns DESC) = 1
    - ask: And the second one?
      expect: &second >
        SELECT span_id, name FROM spans QUALIFY rank() OVER (ORDER BY duration_ns DESC) = 2
    - ask: What URL did it call?
      expect: >
        SELECT attributes->>'http.url' FROM spans
        QUALIFY rank() OVER (ORDER BY duration_ns DESC) = 2
    - ask: How many spans does the gizmo service have?
      expect: SELECT count(*) FROM spans WHERE service = 'gizmo'

  otlp-jsonl-otel-demo/test_data.json:
    - ask: How many spans ended in an error?
      expect: &errors SELECT count(*) FROM spans WHERE is_error
    - ask: Which service has the most errors?
      expect: SELECT mode(service) FROM spans WHERE is_error
    - ask: Why is checkoutservice failing?
      expect: >
        SELECT regexp_extract(status_message, 'connection error'),
               regexp_extract(status_message, 'lookup (\w+)', 1)
        FROM spans WHERE service = 'checkoutservice' AND status_message LIKE '%lookup%'
    - ask: What is the slowest span in adservice?
      expect: >
        SELECT span_id, duration_ns AS ns FROM spans WHERE service = 'adservice'
        ORDER BY 2 DESC LIMIT 1
    - ask: How many traces are there?
      expect: &traces SELECT count(DISTINCT trace_id) FROM spans

  jaeger-tempo-agents/helm.json:
    - ask: Did anything go wrong in this trace?
      expect: SELECT span_id, attributes->>'http.status_code' FROM spans WHERE is_error
    - ask: Which tool did the agent use?
      expect: SELECT attributes->>'gen_ai.tool.name' FROM spans WHERE kind = 'tool'
    - ask: What is the http.user_agent of span {}?
      about: SELECT span_id FROM spans ORDER BY duration_ns DESC LIMIT 1
      expect: SELECT attributes->>'http.user_agent' FROM spans ORDER BY duration_ns DESC LIMIT 1
    - ask: How long did the slowest LLM call take?
      expect: SELECT max(duration_ns) AS ns FROM spans WHERE kind = 'llm'

  tempo-holmes/trace_data.input.json:
    - ask: Why is this checkout slow? Where does the time really go?
      expect: >
        SELECT name, duration_ns AS ns FROM spans
        WHERE span_id NOT IN (SELECT parent_id FROM spans WHERE parent_id IS NOT NULL)
        ORDER BY 2 DESC LIMIT 1
    - ask: What SQL statement did the slowest postgres.query run?
      expect: >
        SELECT regexp_extract(attributes->>'db.statement', 'FROM \w+') FROM spans
        WHERE name = 'postgres.query' ORDER BY duration_ns DESC LIMIT 1
    - ask: Which services take part?
      expect: SELECT list(DISTINCT service) FROM spans
    - ask: Which span is the fastest?
      expect: SELECT span_id FROM spans QUALIFY rank() OVER (ORDER BY duration_ns) = 1
    - ask: How many spans took more than 500 ms?
      expect: SELECT count(*) FROM spans WHERE duration_ns > 500e6

  mlflow-generated/trace_error.json:
    - ask: What is the root cause of the failure?
      expect: >
        SELECT span_id, trim(split_part(status_message, ':', 2)) FROM spans WHERE is_error
        ORDER BY start_ns DESC LIMIT 1
    - ask: What input was it given?
      expect: SELECT input->>'city' FROM spans WHERE is_error ORDER BY start_ns DESC LIMIT 1

  langsmith/trace_albums_tracks.jsonl:
    - ask: Which model was used, and how many times was it called?
      expect: SELECT model, count(*) FROM spans WHERE kind = 'llm' GROUP BY 1
    - ask: How many input tokens did those calls use in total?
      expect: SELECT sum(input_tokens) FROM spans WHERE kind = 'llm'
    - ask: Which LLM call was the slowest?
      expect: SELECT span_id FROM spans WHERE kind = 'llm' ORDER BY duration_ns DESC LIMIT 1
    - ask: And the second one?
      expect: >
        SELECT span_id FROM spans WHERE kind = 'llm' ORDER BY duration_ns DESC LIMIT 1 OFFSET 1
    - ask: What did the user ask?
      expect: SELECT input->>'$.messages[0].content' FROM spans WHERE parent_id IS NULL

  zipkin-lens/messaging2.json:
    - ask: what takes the longest here
      expect: *slowest
    - ask: and the next one?
      expect: *second
    - ask: How many spans belong to notification-service?
      expect: SELECT count(*) FROM spans WHERE service = 'notification-service'
    - ask: Give me the HTTP path of {}.
      about: SELECT arg_max(span_id, duration_ns) FROM spans WHERE name = 'get'
      expect: SELECT arg_max(attributes->>'http.path', duration_ns) FROM spans WHERE name = 'get'

  otel-console-generated/console.txt:
    - ask: One of these runs broke. What happened?
      expect: SELECT span_id, trim(split_part(status_message, ':', 2)) FROM spans WHERE is_error
    - ask: How long did that span run?
      expect: SELECT duration_ns AS ns FROM spans WHERE is_error
    - ask: Count the traces.
      expect: *traces

  langfuse/pydantic-ai-tools-2025-12-04.trace.json:
    - ask: How many tool calls were made?
      expect: SELECT count(*) FROM spans WHERE kind = 'tool'
    - ask: How many output tokens were generated?
      expect: SELECT sum(output_tokens) FROM spans WHERE kind = 'llm'
    - ask: What is the name of the parent of span {}?
      about: SELECT arg_max(span_id, duration_ns) FROM spans WHERE kind = 'llm'
      expect: >
        SELECT name FROM spans
        WHERE span_id = (SELECT arg_max(parent_id, duration_ns) FROM spans WHERE kind = 'llm')

  phoenix-generated/spans.jsonl:
    - ask: How many errors are in this export?
      expect: *errors
    - ask: How many of them are LLM spans?
      expect: SELECT count(*) FROM spans WHERE is_error AND kind = 'llm'
    - ask: How many LLM calls used more than 500 input tokens?
      expect: SELECT count(*) FROM spans WHERE kind = 'llm' AND input_tokens > 500
    - ask: How many different span names are there?
      expect: SELECT count(DISTINCT name) FROM spans

# Other files and other words. Tune nothing on these: move them up, and write new ones.
held-out:
  zipkin-lens/yelp.json:
    - ask: Are there any errors?
      expect: SELECT 'no'
    - ask: Show me the longest-running operation.
      expect: *slowest
    - ask: How many services are involved?
      expect: SELECT count(DISTINCT service) FROM spans
    - ask: How many spans finished in under 2 ms?
      expect: SELECT count(*) FROM spans WHERE duration_ns < 2e6
    - ask: Which service is span {} in?
      about: SELECT arg_min(span_id, duration_ns) FROM spans
      expect: SELECT arg_min(service, duration_ns) FROM spans

  jaeger-tempo-agents/helm_2.json:
    - ask: Which request errored, and with what status code?
      expect: SELECT span_id, attributes->>'http.status_code' FROM spans WHERE is_error
    - ask: What HTTP method did it use?
      expect: SELECT attributes->>'http.method' FROM spans WHERE is_error
    - ask: How big is this trace, in spans?
      expect: SELECT count(*) FROM spans
    - ask: Name the slowest span and its duration.
      expect: *slowest
    - ask: What about the runner-up?
      expect: *second

  genai-strands/otel_genai_convention_spans.json:
    - ask: Why did the agent run into trouble?
      expect: SELECT span_id FROM spans WHERE is_error
    - ask: How long did the failing span last?
      expect: SELECT duration_ns AS ns FROM spans WHERE is_error
    - ask: Which model does it use?
      expect: SELECT DISTINCT model FROM spans WHERE kind = 'llm'

  langsmith/trace_revenue_by_country.jsonl:
    - ask: How many times was the LLM called?
      expect: SELECT count(*) FROM spans WHERE kind = 'llm'
    - ask: Which of those calls was the quickest?
      expect: SELECT arg_min(span_id, duration_ns) AS span_id FROM spans WHERE kind = 'llm'
    - ask: What is the total of output tokens?
      expect: SELECT sum(output_tokens) FROM spans WHERE kind = 'llm'

  phoenix-generated/spans_rest.json:
    - ask: How many failed spans do we have?
      expect: *errors
    - ask: What is the slowest tool span?
      expect: SELECT arg_max(span_id, duration_ns) AS span_id FROM spans WHERE kind = 'tool'
    - ask: And the second?
      expect: >
        SELECT span_id FROM spans WHERE kind = 'tool' ORDER BY duration_ns DESC LIMIT 1 OFFSET 1
    - ask: How many traces have at least one error?
      expect: SELECT count(DISTINCT trace_id) FROM spans WHERE is_error

# Each answer was worked out from the raw file, not from the spans: the text of the tool results,
# the sums of the usage records, and gpt-4o-mini's list price. A column named usd is a cost.
agent-runs:
  langsmith/trace_revenue_by_country.jsonl:
    - ask: Did anything go wrong in this run?
      expect: SELECT 'no such table', 'invoices'
    - ask: How much did I pay for it?
      expect: SELECT 0.0006954::DOUBLE AS usd

  langsmith/trace_albums_tracks.jsonl:
    - ask: Which step broke, and for what reason?
      expect: SELECT 'execute_sql_query', 'no such table'
    - ask: The last prompt is ten times the first. What is taking up the room?
      expect: SELECT 'execute_sql_query'

  ../conversations/airline.jsonl.gz:
    - ask: Which error does my booking agent keep running into?
      expect: SELECT 'does not add up'
    - ask: How many times did update_reservation_flights return an error?
      expect: SELECT 5

  ../coding/claude-code/258c7280-ae70-4798-800f-63464d01a85d.jsonl.gz:
    - ask: Which tool's results used up most of the context window?
      expect: SELECT 'tool Read' UNION ALL SELECT 'Read tool' UNION ALL SELECT '"Read"'
    - ask: Why did git push fail?
      expect: SELECT 'upstream'

  ../coding/pi/before-compaction.jsonl.gz:
    - ask: What was the total cost of this session?
      expect: SELECT 42.5959::DOUBLE AS usd
    - ask: How many times was the conversation compacted?
      expect: "SELECT unnest(['2 times', 'twice', 'two times', '2 compactions', 'history: 2'])"
