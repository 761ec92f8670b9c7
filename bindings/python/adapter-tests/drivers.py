"""Each framework's real agent, with a model that makes scripted calls and notes what it is sent."""

import asyncio
import base64
import json
import uuid

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from wardian.adapters import langchain, openai_agents
from wardian.adapters import pydantic_ai as for_pydantic


class Driver:
    """`run` gives the text and the images of each result. `offered` has each tool's definition,
    and `files` what the application is handed."""

    def __init__(self, source, **options):
        self.tools = self.adapter.tools(source, **options)
        self.history = None


class OpenAiAgents(Driver):
    adapter = openai_agents

    def run(self, calls, conversation=None, history=None):
        steps = [[function_call(*call, call_id=str(uuid.uuid4()))] for call in calls]
        model = ScriptedModel([*steps, [assistant_message("done")]])
        config = agents.RunConfig(group_id=conversation, tracing_disabled=True)
        agent = agents.Agent(name="a", model=model, tools=self.tools)
        given = [*(history or ()), {"role": "user", "content": "go"}]
        ran = asyncio.run(agents.Runner.run(agent, given, run_config=config))
        self.history = ran.to_input_list()
        data = [getattr(item, "custom_data", None) or {} for item in ran.new_items]
        files = [file for each in data for file in each.get("files", [])]
        self.files = {it["path"]: base64.b64decode(it["content_base64"]) for it in files}
        last = model.last_call
        self.offered = {it.name: (it.description, it.params_json_schema) for it in last.tools}
        outputs = [
            it["output"]
            for it in last.input[len(given) :]
            if it.get("type") == "function_call_output"
        ]
        return [
            (it, [])
            if isinstance(it, str)
            else (it[0]["text"], [part["image_url"].partition(";base64,")[2] for part in it[1:]])
            for it in outputs
        ]


class PydanticAi(Driver):
    adapter = for_pydantic

    def run(self, calls, conversation=None, history=None):
        steps = iter([*(ToolCallPart(*call) for call in calls), TextPart("done")])

        def answer(messages, info):
            tools = info.function_tools
            self.offered = {it.name: (it.description, it.parameters_json_schema) for it in tools}
            return ModelResponse([next(steps)])

        agent = pydantic_ai.Agent(FunctionModel(answer), tools=self.tools, retries=0)
        ran = asyncio.run(agent.run("go", conversation_id=conversation, message_history=history))
        self.history = ran.all_messages()
        parts = [part for message in ran.new_messages() for part in message.parts]
        data = [getattr(part, "metadata", None) or {} for part in parts]
        self.files = {it.identifier: it.data for each in data for it in each.get("files", [])}
        return [
            (it.model_response_str(), [base64.b64encode(file.data).decode() for file in it.files])
            for it in parts
            if isinstance(it, ToolReturnPart)
        ]


class LangChain(Driver):
    adapter = langchain

    def invoke(self, agent, *arguments):
        return agent.invoke(*arguments)

    def run(self, calls, conversation=None, messages=("go",), middleware=()):
        driver, steps = self, iter(calls)

        class Model(BaseChatModel):
            _llm_type = "scripted"

            def bind_tools(self, tools, **options):
                listed = [convert_to_openai_tool(tool)["function"] for tool in tools]
                driver.offered = {
                    it["name"]: (it["description"], it["parameters"]) for it in listed
                }
                return self

            def _generate(self, messages, *arguments, **options):
                call = next(steps, None)
                made = [{"name": call[0], "args": call[1], "id": str(uuid.uuid4())}] if call else []
                return ChatResult(
                    generations=[ChatGeneration(message=AIMessage("", tool_calls=made))]
                )

        config = {"configurable": {"thread_id": conversation}} if conversation else None
        agent = create_agent(Model(), self.tools, middleware=middleware)
        ran = self.invoke(agent, {"messages": list(messages)}, config)
        artifacts = [getattr(message, "artifact", None) or [] for message in ran["messages"]]
        self.files = {it["path"]: it["content"] for each in artifacts for it in each}
        return [
            (it.text, [part["base64"] for part in it.content_blocks if part["type"] == "image"])
            for it in ran["messages"]
            if isinstance(it, ToolMessage)
        ]


class LangChainAsync(LangChain):
    def invoke(self, agent, *arguments):
        return asyncio.run(agent.ainvoke(*arguments))


def python(*programs):
    return [("run_python", {"code": code}) for code in programs]


def results(answers):
    """Each call's result, or its exception's type."""
    bodies = [json.loads(text) for text, _ in answers]
    return [body["error"]["type"] if "error" in body else body.get("result") for body in bodies]
