"""Each offset and number that the agent declares, against NVIDIA's CUDA 12 and 13 headers."""

import re
import sysconfig
from pathlib import Path

import pytest
from support import ROOT, run

NVIDIA = Path(sysconfig.get_path("purelib"), "nvidia")
FOLDERS = {12: ["cuda_cupti", "cuda_runtime", "cuda_nvcc", "nvtx", "nvml_dev"], 13: ["cu13"]}
TIMES = "times.start=start times.end=end"
PLACE = "place.device=deviceId place.context=contextId place.stream=streamId"
WORK = f"{PLACE} correlation=correlationId graph_node=graphNodeId graph=graphId"
COPY = (
    "head.kind=kind head.copy_kind=copyKind head.source_kind=srcKind head.target_kind=dstKind "
    f"head.bytes=bytes head.times.start=start head.times.end=end {WORK}"
)
# Our structure: the pattern of NVIDIA's versions of it, and our members with theirs. A space after
# the name lets a structure have a second entry.
STRUCTURES = {
    "cupti_call_data": (
        "CUpti_CallbackData",
        "site=callbackSite function_name=functionName parameters=functionParams "
        "result=functionReturnValue symbol=symbolName context=context context_id=contextUid "
        "tool_data=correlationData correlation=correlationId",
    ),
    "cupti_kernel": (
        r"CUpti_ActivityKernel(?:9|\d\d)",
        f"kind=kind registers=registersPerThread {TIMES} {WORK} name=name "
        "grid[0]=gridX grid[1]=gridY grid[2]=gridZ block[0]=blockX block[1]=blockY block[2]=blockZ "
        "static_shared=staticSharedMemory dynamic_shared=dynamicSharedMemory",
    ),
    "cupti_memcpy": ("CUpti_ActivityMemcpy[5-9]", COPY),
    "cupti_memcpy ": ("CUpti_ActivityMemcpy[6-9]", "copy_count=copyCount"),
    "cupti_synchronization": (
        "CUpti_ActivitySynchronization[2-9]",
        f"kind=kind type=type {TIMES} correlation=correlationId context=contextId "
        "stream=streamId event=cudaEventId event_use=cudaEventSyncId",
    ),
    "cupti_event": (
        "CUpti_ActivityCudaEvent[2-9]",
        "kind=kind correlation=correlationId context=contextId stream=streamId event=eventId "
        "event_use=cudaEventSyncId",
    ),
    "cupti_end_capture_parameters": ("cuStreamEndCapture(?:_ptsz)?_params", "graph=phGraph"),
    "cupti_end_capture_parameters ": (r"cudaStreamEndCapture\w*_params", "graph=pGraph"),
    "cupti_update_parameters": (
        r"cu(?:da)?GraphExecUpdate\w*_params",
        "graph_exec=hGraphExec graph=hGraph",
    ),
    "cupti_instantiate_parameters": (
        r"cuGraphInstantiate\w*_params",
        "graph_exec=phGraphExec graph=hGraph",
    ),
    "cupti_instantiate_parameters ": (
        r"cudaGraphInstantiate\w*_params",
        "graph_exec=pGraphExec graph=graph",
    ),
    "cupti_peer_memcpy": (
        "CUpti_ActivityMemcpyPtoP[4-9]",
        f"{COPY} source_device=srcDeviceId target_device=dstDeviceId",
    ),
    "cupti_memset": (
        "CUpti_ActivityMemset[4-9]",
        f"kind=kind value=value bytes=bytes {TIMES} {WORK} memory_kind=memoryKind",
    ),
    "cupti_graph": (
        "CUpti_ActivityGraphTrace[2-9]?",
        f"kind=kind correlation=correlationId {TIMES} device=deviceId graph=graphId "
        "context=contextId stream=streamId",
    ),
    "cupti_call": (
        "CUpti_ActivityAPI",
        f"kind=kind id=cbid {TIMES} process=processId thread=threadId correlation=correlationId "
        "result=returnValue",
    ),
    "cupti_allocation": (
        "CUpti_ActivityMemory[3-9]",
        "kind=kind operation=memoryOperationType memory_kind=memoryKind correlation=correlationId "
        "address=address bytes=bytes time=timestamp device=deviceId",
    ),
    "cupti_device": (
        "CUpti_ActivityDevice[4-9]",
        "kind=kind memory_bytes=globalMemorySize multiprocessors=numMultiprocessors id=id "
        "compute_major=computeCapabilityMajor compute_minor=computeCapabilityMinor uuid=uuid "
        "name=name",
    ),
    "nvml_utilization": ("nvmlUtilization_t", "gpu=gpu memory=memory"),
    "nvml_memory": ("nvmlMemory_t", "total=total free=free used=used"),
    "nvml_memory_v2": ("nvmlMemory_v2_t", "version=version total=total used=used"),
    "nvml_gpm_request": (
        "nvmlGpmMetricsGet_t",
        "version=version count=numMetrics earlier=sample1 later=sample2 "
        "metrics[3].id=metrics[3].metricId metrics[3].result=metrics[3].nvmlReturn "
        "metrics[3].value=metrics[3].value",
    ),
    "nvtx_attributes": (
        "nvtxEventAttributes_t",
        "version=version size=size category=category color_type=colorType color=color "
        "payload_type=payloadType payload=payload message_type=messageType message=message",
    ),
    "nvtx_callback_table": (
        "NvtxExportTableCallbacks",
        "size=struct_size get_module=GetModuleFunctionTable",
    ),
}
# CUDA 12's NVTX lacks the payload extension.
PAYLOAD_STRUCTURES = {
    "nvtx_segment": ("nvtxExtModuleSegment_t", "slot_count=slotCount slots=functionSlots"),
    "nvtx_type_size": ("nvtxPayloadEntryTypeInfo_t", "size=size alignment=align"),
    "nvtx_extension": (
        "nvtxExtModuleInfo_t",
        "module=moduleId compatibility=compatId segment_count=segmentsCount segments=segments "
        "type_sizes=extInfo",
    ),
    "nvtx_payload": ("nvtxPayloadData_t", "schema=schemaId size=size bytes=payload"),
    "nvtx_entry": (
        "nvtxPayloadSchemaEntry_t",
        "flags=flags type=type name=name length=arrayOrUnionDetail offset=offset "
        "unused[1]=reserved",
    ),
    "nvtx_schema": (
        "nvtxPayloadSchemaAttr_t",
        "fields=fieldMask entries=entries count=numEntries packing=packAlign id=schemaId",
    ),
    "nvtx_enum": ("nvtxPayloadEnumAttr_t", "fields=fieldMask id=schemaId"),
}
PAYLOAD_NUMBERS = {
    "NVTX_": "NVTX_PAYLOAD_MODULE=EXT_PAYLOAD_MODULEID NVTX_EXTENDED_PAYLOAD=PAYLOAD_TYPE_EXT "
    "NVTX_ENUM_HAS_ID=PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID",
    "NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_": "NVTX_SCHEMA_HAS_PACKING=ALIGNMENT "
    "NVTX_SCHEMA_HAS_ID=SCHEMA_ID NVTX_SCHEMA_HAS_COUNT=NUM_ENTRIES "
    "NVTX_SCHEMA_HAS_ENTRIES=ENTRIES",
    "NVTX_PAYLOAD_ENTRY_FLAG_": "NVTX_ENTRY_IS_POINTER=POINTER NVTX_ENTRY_IS_ARRAY=IS_ARRAY "
    "NVTX_ENTRY_IS_FROM_BASE=OFFSET_FROM_BASE NVTX_ENTRY_IS_FROM_HERE=OFFSET_FROM_HERE "
    "NVTX_ENTRY_IS_FIXED_ARRAY=ARRAY_FIXED_SIZE NVTX_ENTRY_IS_MESSAGE=EVENT_MESSAGE",
    "NVTX_PAYLOAD_ENTRY_TYPE_": "NVTX_TYPE_INT=INT NVTX_TYPE_INT32=INT32 "
    "NVTX_TYPE_LAST_SIZED=CHAR32 "
    "NVTX_TYPE_CATEGORY=CATEGORY NVTX_TYPE_COLOR=COLOR_ARGB NVTX_TYPE_TEXT=CSTRING "
    "NVTX_TYPE_UTF8=CSTRING_UTF8 NVTX_TYPE_REGISTERED=NVTX_REGISTERED_STRING_HANDLE",
    "NVTX3EXT_CBID_nvtx": "NVTX_REGISTER_SCHEMA=PayloadSchemaRegister "
    "NVTX_REGISTER_ENUM=PayloadEnumRegister NVTX_PAYLOAD_MARK=MarkPayload "
    "NVTX_PAYLOAD_PUSH=RangePushPayload NVTX_PAYLOAD_POP=RangePopPayload "
    "NVTX_PAYLOAD_START=RangeStartPayload NVTX_PAYLOAD_END=RangeEndPayload "
    "NVTX_IS_DOMAIN_ENABLED=DomainIsEnabled",
}
# NVIDIA's prefix: our names with the rest of theirs.
NUMBERS = {
    "CUPTI_": "CUPTI_OK=SUCCESS SITE_ENTER=API_ENTER DOMAIN_DRIVER=CB_DOMAIN_DRIVER_API "
    "DOMAIN_RESOURCE=CB_DOMAIN_RESOURCE RESOURCE_NODE_CREATED=CBID_RESOURCE_GRAPHNODE_CREATED "
    "DOMAIN_RUNTIME=CB_DOMAIN_RUNTIME_API THREAD_IDS_OF_SYSTEM=ACTIVITY_THREAD_ID_TYPE_SYSTEM "
    "FLUSH_GENTLY=ACTIVITY_FLAG_NONE FLUSH_BY_FORCE=ACTIVITY_FLAG_FLUSH_FORCED",
    "CUPTI_DRIVER_TRACE_CBID_": "CALL_PROFILER_START=cuProfilerStart "
    "CALL_PROFILER_STOP=cuProfilerStop",
    "CUPTI_ERROR_": "CUPTI_END_OF_BUFFER=MAX_LIMIT_REACHED CUPTI_NOT_COMPATIBLE=NOT_COMPATIBLE "
    "CUPTI_NOT_INITIALIZED=NOT_INITIALIZED CUPTI_NOT_SUPPORTED=NOT_SUPPORTED "
    "CUPTI_VIRTUAL_DEVICE=VIRTUALIZED_DEVICE_NOT_SUPPORTED "
    "CUPTI_NO_PRIVILEGE=INSUFFICIENT_PRIVILEGES "
    "CUPTI_OTHER_SUBSCRIBER=MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED "
    "CUPTI_VIRTUAL_DEVICE_NO_PRIVILEGE=VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES "
    "CUPTI_CONFIDENTIAL_COMPUTING=CONFIDENTIAL_COMPUTING_NOT_SUPPORTED "
    "CUPTI_MINING_DEVICE=CMP_DEVICE_NOT_SUPPORTED CUPTI_MIG_DEVICE=MIG_DEVICE_NOT_SUPPORTED "
    "CUPTI_WSL_DEVICE=WSL_DEVICE_NOT_SUPPORTED",
    "CUPTI_ACTIVITY_KIND_": "KIND_MEMCPY=MEMCPY KIND_MEMSET=MEMSET KIND_DRIVER=DRIVER "
    "KIND_RUNTIME=RUNTIME KIND_DEVICE=DEVICE KIND_CONCURRENT_KERNEL=CONCURRENT_KERNEL "
    "KIND_PEER_MEMCPY=MEMCPY2 KIND_GRAPH=GRAPH_TRACE KIND_ALLOCATION=MEMORY2 "
    "KIND_SERIAL_KERNEL=KERNEL KIND_OVERHEAD=OVERHEAD KIND_EVENT=CUDA_EVENT "
    "KIND_SYNCHRONIZATION=SYNCHRONIZATION KIND_EXTERNAL_CORRELATION=EXTERNAL_CORRELATION",
    "CUPTI_ACTIVITY_MEMORY_": "ALLOCATION_MADE=OPERATION_TYPE_ALLOCATION "
    "FIRST_DEVICE_MEMORY=KIND_DEVICE",
    "CUPTI_ACTIVITY_MEMCPY_KIND_": "COPY_HOST_TO_DEVICE=HTOD COPY_DEVICE_TO_HOST=DTOH "
    "COPY_DEVICE_TO_DEVICE=DTOD COPY_HOST_TO_HOST=HTOH COPY_PEER_TO_PEER=PTOP",
    "CUPTI_ACTIVITY_MEMORY_KIND_": "MEMORY_PAGEABLE=PAGEABLE MEMORY_PINNED=PINNED "
    "MEMORY_DEVICE=DEVICE MEMORY_MANAGED=MANAGED MEMORY_MANAGED_STATIC=MANAGED_STATIC",
    "NVML_": "NVML_OK=SUCCESS NVML_NOT_SUPPORTED=ERROR_NOT_SUPPORTED NVML_MIG_ON=DEVICE_MIG_ENABLE "
    "NVML_SM_CLOCK=CLOCK_SM NVML_MEMORY_CLOCK=CLOCK_MEM NVML_GPU_SENSOR=TEMPERATURE_GPU "
    "NVML_GPM_VERSION=GPM_METRICS_GET_VERSION NVML_GPM_SM=GPM_METRIC_SM_UTIL "
    "NVML_GPM_OCCUPANCY=GPM_METRIC_SM_OCCUPANCY NVML_GPM_TENSOR=GPM_METRIC_ANY_TENSOR_UTIL "
    "NVML_GPM_DRAM=GPM_METRIC_DRAM_BW_UTIL",
    "NVTX_": "NVTX_TABLE_CALLBACKS=ETID_CALLBACKS NVTX_MODULE_CORE=CB_MODULE_CORE "
    "NVTX_MODULE_DOMAINS=CB_MODULE_CORE2 NVTX_ARGB=COLOR_ARGB "
    "NVTX_LAST_PLAIN_PAYLOAD=PAYLOAD_TYPE_FLOAT PAYLOAD_DOUBLE=PAYLOAD_TYPE_DOUBLE "
    "NVTX_TEXT_NARROW=MESSAGE_TYPE_ASCII NVTX_TEXT_WIDE=MESSAGE_TYPE_UNICODE "
    "NVTX_TEXT_REGISTERED=MESSAGE_TYPE_REGISTERED NVTX_DEPTH_UNKNOWN=NO_PUSH_POP_TRACKING",
    "NVTX_CBID_CORE_": "NVTX_MARK_EX=MarkEx NVTX_MARK_A=MarkA NVTX_MARK_W=MarkW "
    "NVTX_START_EX=RangeStartEx NVTX_START_A=RangeStartA NVTX_START_W=RangeStartW "
    "NVTX_END=RangeEnd NVTX_PUSH_EX=RangePushEx NVTX_PUSH_A=RangePushA NVTX_PUSH_W=RangePushW "
    "NVTX_POP=RangePop NVTX_NAME_CATEGORY_A=NameCategoryA NVTX_NAME_CATEGORY_W=NameCategoryW "
    "NVTX_NAME_THREAD_A=NameOsThreadA NVTX_NAME_THREAD_W=NameOsThreadW",
    "NVTX_CBID_CORE2_Domain": "NVTX_DOMAIN_MARK=MarkEx NVTX_DOMAIN_START=RangeStartEx "
    "NVTX_DOMAIN_END=RangeEnd NVTX_DOMAIN_PUSH=RangePushEx NVTX_DOMAIN_POP=RangePop "
    "NVTX_DOMAIN_NAME_CATEGORY_A=NameCategoryA NVTX_DOMAIN_NAME_CATEGORY_W=NameCategoryW "
    "NVTX_REGISTER_STRING_A=RegisterStringA NVTX_REGISTER_STRING_W=RegisterStringW "
    "NVTX_CREATE_DOMAIN_A=CreateA NVTX_CREATE_DOMAIN_W=CreateW",
}
OURS = ["nvidia/cupti_abi.h", "nvidia/nvtx_abi.h", "nvidia/nvml_abi.h"]


def pairs(text):
    return (pair.split("=") for pair in text.split())


def conditions(declarations, structures, numbers):
    for ours, (pattern, members) in structures.items():
        versions = set(re.findall(rf"\b({pattern})\s*;", declarations))
        assert versions, pattern
        for theirs in versions:
            for a, b in pairs(members):
                yield f"offsetof(struct {ours}, {a}) == offsetof({theirs}, {b})"
                yield f"sizeof ((struct {ours} *)0)->{a} == sizeof (({theirs} *)0)->{b}"
    for prefix, names in numbers.items():
        for a, b in pairs(names):
            yield f"(int){a} == (int){prefix}{b}"


@pytest.mark.parametrize("major", FOLDERS)
def test_declarations_match(major):
    headers = ["cupti.h", "nvml.h", "nvtx3/nvToolsExt.h", "trace/schema.h", *OURS]
    headers += ["nvtx3/nvToolsExtPayload.h"] * (major > 12)
    source = "".join(f"#include <{header}>\n" for header in headers)
    folders = [NVIDIA / folder / "include" for folder in FOLDERS[major]]
    compiler = ["cc", "-w", "-x", "c", f"-I{ROOT}/src", *(f"-I{folder}" for folder in folders)]
    declarations = run(*compiler, "-E", "-", input=source).stdout
    checks = [f"CUDA_VERSION / 1000 == {major}", "CUPTI_API_VERSION >= FIRST_CUPTI_12_VERSION"]
    checks += conditions(declarations, STRUCTURES, NUMBERS)
    if major > 12:
        checks += conditions(declarations, PAYLOAD_STRUCTURES, PAYLOAD_NUMBERS)
    source += "".join(f'_Static_assert({c}, "{c}");\n' for c in checks)
    run(*compiler, "-fsyntax-only", "-", input=source)


def test_no_number_is_left_unchecked():
    checked = {
        a for names in [*NUMBERS.values(), *PAYLOAD_NUMBERS.values()] for a, _ in pairs(names)
    }
    text = "".join((ROOT / "src" / header).read_text() for header in OURS)
    assert set(re.findall(r"^    ([A-Z_0-9]+)[ ,]", text, re.M)) - checked == {
        "FIRST_CUPTI_12_VERSION",
        "CUPTI_12_8_VERSION",
        "CUPTI_13_1_1_VERSION",
    }
