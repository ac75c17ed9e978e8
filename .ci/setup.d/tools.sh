# shellcheck shell=bash
# The official MCP SDKs, which the MCP client is tested against, and LangChain for its example.

pip install -q -r examples/langchain/requirements.txt
export PAGU_TEST_MCP_PYTHON="$CACHE/venv/bin/python"

export PAGU_TEST_MCP_NODE_MODULES="$CACHE/mcp-node/node_modules"
[ -d "$PAGU_TEST_MCP_NODE_MODULES/@modelcontextprotocol/sdk" ] ||
  npm install --silent --prefix "$CACHE/mcp-node" @modelcontextprotocol/sdk@1.32.3 zod@4.6.7
