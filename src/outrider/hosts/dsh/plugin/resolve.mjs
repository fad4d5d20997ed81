// In the Python wheel of dsh, one package that the web UI imports lies only beneath a sibling.
import { registerHooks } from 'node:module'

const PICKER = '@deepseek-ai/dsh-host-directory-picker'

function resolve(specifier, context, next) {
  if (specifier !== PICKER) return next(specifier, context)
  const asked = { ...context } // `next` changes it
  try {
    return next(specifier, context)
  } catch (error) {
    if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error
    return next(specifier, { ...asked, parentURL: next(`${PICKER}-browse`, asked).url })
  }
}

export function apply(ctx) {
  const hooks = registerHooks({ resolve })
  ctx.effect(() => () => hooks.deregister())
  ctx.provide('outriderResolver', true)
}
