import { useEffect, useRef, useState } from 'react'
import { host } from './host.js'

/** Calls `listener` whenever the page is connected again. */
export const useReconnect = listener =>
  useEffect(() => {
    const unlisten = host.ctx.on('connection/reset', listener)
    return () => void unlisten()
  }, [])

/** Runs a request, and keeps what there is to show of it: busy, then done and value, or error. */
export function useRequest() {
  const [state, setState] = useState({})
  const latest = useRef(0)
  useReconnect(() => setState(now => (now.error ? {} : now)))

  async function run(request, name = true) {
    const number = ++latest.current
    const show = outcome => number === latest.current && setState(outcome)
    show({ busy: name })
    try {
      show({ done: name, value: await request() })
    } catch (error) {
      show({ error: error.message })
    }
  }

  /** Also drops the answer to a request that is under way. */
  function clear() {
    latest.current++
    setState({})
  }

  return { ...state, run, clear }
}
