import { useState } from 'react'

/** Runs a request, and keeps what there is to show of it: busy, then done and value, or error. */
export function useRequest() {
  const [state, setState] = useState({})

  async function run(request, name = true) {
    setState({ busy: name })
    try {
      setState({ done: name, value: await request() })
    } catch (error) {
      setState({ error: error.message })
    }
  }

  return { ...state, run, clear: () => setState({}) }
}
